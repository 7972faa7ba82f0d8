#include "expr/partials.h"

#include <cmath>
#include <limits>
#include <numbers>

#include "layout/text.h"

// A gradient is masked with `where`, never by a product, so that an infinity in it stays out of
// the side that was not taken.

namespace anystride {
namespace {

using std::numbers::inv_sqrtpi;
using std::numbers::sqrt2;

Expr zero(const Expr& g) { return full_like(g, 0); }

/// All of `g` where `wins`, and `share` of it where `ties`.
Expr shared(const Expr& g, const Expr& wins, const Expr& ties, double share) {
  if (share == 0) return where(wins, g, 0);
  return where(ties, g * share, where(wins, g, 0));
}

Expr of_power(const Application& a, int which, const Expr& g) {
  const Expr& x = a.operands[0];
  const Expr& y = a.operands[1];
  if (which == 1) return g * where(x == 0 && y >= 0, 0, a.result * log(x));
  if (a.whole_exponent) return g * (*a.whole_exponent * (a.whole_exponent == 2 ? x : x * x));
  return where(y == 0, 0, g * (y * pow(x, y - 1)));
}

Expr of_clamp(const Application& a, int which, const Expr& g) {
  const Expr& x = a.operands[0];
  const Expr& low = a.operands[1];
  const Expr& high = a.operands[2];
  const double rest = 1 - a.tie_share;
  if (which == 1) return shared(g, x < low && low < high, x == low && low < high, rest);
  if (which == 2) return shared(g, x > high || high < low, x == high && low < high, rest);
  if (a.tie_share == 0) return where(x > low && x < high, g, 0);
  return shared(g, x >= low && x <= high, (x == low || x == high) && low < high, a.tie_share);
}

std::optional<Expr> of_several(const Application& a, int which, const Expr& g) {
  const std::span<const Expr> v = a.operands;
  const Expr& x = v[0];
  const Expr& y = v[1];
  const bool first = which == 0;
  const Expr& own = first ? x : y;
  const Expr& other = first ? y : x;
  const double share = first ? a.tie_share : 1 - a.tie_share;
  switch (a.op) {
    case Op::add:
      return g;
    case Op::sub:
      return first ? g : -g;
    case Op::mul:
      return g * other;
    case Op::div:
      return first ? g / y : -g * (x / y / y);
    case Op::trunc_divide:
    case Op::floor_divide:
      return zero(g);
    case Op::remainder:
      return first ? g : -g * floor_divide(x, y);
    case Op::fmod:
      return first ? g : -g * trunc_divide(x, y);
    case Op::copysign:
      if (x.node() == y.node()) return first ? g : zero(g);
      return first ? g * (sign(x) * sign(a.result)) : zero(g);
    case Op::add_scaled:
      return first ? g : g * v[3 - which];
    case Op::sub_scaled:
      return first ? g : -g * v[3 - which];
    case Op::addcmul:
      if (which == 3) return g * (y * v[2]);
      return first ? g : g * (v[3 - which] * v[3]);
    case Op::addcdiv:
      if (which == 2) return -g * (v[3] * y / (v[2] * v[2]));
      return first ? g : g * (v[4 - which] / v[2]);
    case Op::fma:
      return which == 2 ? g : g * other;
    case Op::lerp:
      if (which == 2) return g * (y - x);
      return first ? g * (1 - v[2]) : g * v[2];
    case Op::where:
      return which == 1 ? where(x, g, 0) : where(x, 0, g);
    case Op::masked_fill:
      return first ? where(y, 0, g) : where(y, g, 0);
    case Op::maximum:
      return shared(g, !(own <= other), x == y, share);
    case Op::minimum:
      return shared(g, !(own >= other), x == y, share);
    case Op::fmax:
    case Op::fmin: {
      const Expr beats = a.op == Op::fmax ? own > other : own < other;
      return shared(g, beats || (first ? isnan(y) : isnan(x) && !isnan(y)), x == y, share);
    }
    case Op::clamp:
      return of_clamp(a, which, g);
    case Op::heaviside:
      return first ? zero(g) : where(x == 0, g, 0);
    case Op::pow:
      return of_power(a, which, g);
    case Op::hypot:
      return g * (own / a.result);
    case Op::logaddexp:
      return g * sigmoid(own - other);
    case Op::xlogy:
      return first ? where(x == 0 && y <= 0, 0, g * log(y)) : g * x / y;
    case Op::atan2: {
      const Expr squares = x * x + y * y;
      return where(squares == 0, 0, g * (first ? y : -x) / squares);
    }
    case Op::leaky_relu:
      return first ? where(x > 0, g, g * y) : where(x > 0, 0, g * x);
    default:
      return std::nullopt;
  }
}

/// By the first operand. Any others are settings.
std::optional<Expr> of_one(const Application& a, const Expr& g) {
  const std::span<const Expr> v = a.operands;
  const Expr& x = v[0];
  const Expr& r = a.result;
  switch (a.op) {
    case Op::neg:
      return -g;
    case Op::conj:
    case Op::real:
    case Op::frac:
      return g;
    case Op::imag:
    case Op::sign:
    case Op::floor:
    case Op::ceil:
    case Op::trunc:
    case Op::round:
      return zero(g);
    case Op::abs:
      return g * sign(x);
    case Op::square:
      return g * (2 * x);
    case Op::reciprocal:
      return -g * (r * r);
    case Op::nan_to_num:
      return where(isfinite(x), g, 0);
    case Op::sqrt:
      return g / (2 * r);
    case Op::rsqrt:
      return -0.5 * g * pow(r, 3);
    case Op::exp:
      return g * r;
    case Op::exp2:
      return g * r * std::numbers::ln2;
    case Op::expm1:
      return g * exp(x);
    case Op::log:
      return g / x;
    case Op::log2:
      return g / (x * std::numbers::ln2);
    case Op::log10:
      return g / (x * std::numbers::ln10);
    case Op::log1p:
      return g / (x + 1);
    case Op::logit:
      return where(x >= 0 && x <= 1, g / (x * (1 - x)), std::numeric_limits<double>::quiet_NaN());
    case Op::sin:
      return g * cos(x);
    case Op::cos:
      return g * -sin(x);
    case Op::tan:
      return g * (1 + r * r);
    case Op::asin:
      return g * rsqrt(1 - x * x);
    case Op::acos:
      return -g * rsqrt(1 - x * x);
    case Op::atan:
      return g / (1 + x * x);
    case Op::sinh:
      return g * cosh(x);
    case Op::cosh:
      return g * sinh(x);
    case Op::tanh:
      return g * (1 - r * r);
    case Op::asinh:
      return g * rsqrt(x * x + 1);
    case Op::acosh:
      return g * rsqrt(x * x - 1);
    case Op::atanh:
      return g / (1 - x * x);
    case Op::erf:
      return 2 * inv_sqrtpi * exp(-x * x) * g;
    case Op::erfc:
      return -2 * inv_sqrtpi * exp(-x * x) * g;
    default:
      return std::nullopt;
  }
}

std::optional<Expr> of_activation(const Application& a, const Expr& g) {
  const std::span<const Expr> v = a.operands;
  const Expr& x = v[0];
  switch (a.op) {
    case Op::relu:
      return where(x <= 0, 0, g);
    case Op::threshold:
      return where(x <= v[1], 0, g);
    case Op::elu:
      return where(x <= 0, g * v[1] * exp(minimum(x, 0)), g);
    case Op::celu:
      return where(x <= 0, g * exp(minimum(x, 0) / v[1]), g);
    case Op::selu:
      return 1.0507009873554805 * where(x <= 0, g * 1.6732632423543773 * exp(minimum(x, 0)), g);
    case Op::gelu:
      return g * (0.5 * (1 + erf(x * (1 / sqrt2))) + x * exp(-0.5 * x * x) * (inv_sqrtpi / sqrt2));
    case Op::gelu_tanh: {
      // The op is x * sigmoid(u), for u = scale * (x + cubic * x^3).
      constexpr double scale = 2 * sqrt2 * inv_sqrtpi;
      constexpr double cubic = 0.044715;
      const Expr s = sigmoid(scale * x * (1 + cubic * x * x));
      return g * (s + x * s * (1 - s) * scale * (1 + 3 * cubic * x * x));
    }
    case Op::sigmoid:
      return g * (1 - a.result) * a.result;
    case Op::logsigmoid:
      return g * sigmoid(-x);
    case Op::silu:
      return g * sigmoid(x) * (1 + x * (1 - sigmoid(x)));
    case Op::mish: {
      const Expr t = tanh(-logsigmoid(-x));
      return g * (t + x * sigmoid(x) * (1 - t * t));
    }
    case Op::softplus:
      return where(x * v[1] > v[2], g, g * sigmoid(x * v[1]));
    case Op::softsign:
      return g / square(1 + abs(x));
    case Op::hardsigmoid:
      return where(x > -3 && x < 3, g * (1.0 / 6), 0);
    case Op::hardswish:
      return where(x <= -3, 0, where(x < 3, g * (x / 3 + 0.5), g));
    case Op::hardshrink:
    case Op::softshrink:
      return where(abs(x) <= v[1], 0, g);
    default:
      return std::nullopt;
  }
}

}  // namespace

Expr times_partial(const Application& application, int which, const Expr& gradient) {
  std::optional<Expr> product;
  if (application.operands.size() > 1) product = of_several(application, which, gradient);
  if (!product && which == 0) product = of_one(application, gradient);
  if (!product && which == 0) product = of_activation(application, gradient);
  if (!product) refuse(info(application.op).name, ": there is no derivative by operand ", which);
  return *product;
}

}  // namespace anystride
