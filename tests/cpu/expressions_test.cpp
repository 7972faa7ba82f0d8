#include <gmock/gmock.h>

#include <bit>
#include <cmath>

#include "cpu/arrays.h"
#include "cpu/with_type.h"
#include "kernels/convert.h"
#include "kernels/ops.h"
#include "layout/text.h"

// The vector routines against the scalar definitions, which tests/kernels holds to the truth.

namespace anystride::cpu {
namespace {

using namespace kernels;
using testing::HasSubstr;

ON_EACH_INSTRUCTION_SET(Expressions);

constexpr DType f32_type = DType::float32;

ScalarBits scalar_cast(const std::byte* value, DType from, DType to) {
  ScalarBits result;
  with_type(from, [&]<class From>(From x) {
    std::memcpy(&x, value, sizeof x);
    with_type(to, [&]<class To>(To y) {
      y = cast<To>(x);
      std::memcpy(result.bytes.data(), &y, sizeof y);
    });
  });
  return result;
}

/// The same bits, except that any NaN matches any other.
bool match(const std::byte* a, const std::byte* b, DType dtype) {
  if (std::memcmp(a, b, size_of(dtype)) == 0) return true;
  const auto x = std::bit_cast<c128>(scalar_cast(a, dtype, DType::complex128));
  const auto y = std::bit_cast<c128>(scalar_cast(b, dtype, DType::complex128));
  return ops::isnan(x) && ops::isnan(y);
}

/// Every pattern of an element's top 16 bits, with the rest at a rounding boundary or random.
Array every_pattern(DType dtype, Random& random) {
  const int size = size_of(dtype);
  const int repeats = size > 2 ? 4 : 1;
  Array array(dtype, row_major_layout({(size == 1 ? 256 : 65536) * repeats}, size), random);
  for (std::int64_t i = 0; i < array.layout.shape[0]; ++i) {
    std::byte* element = array.at(i);
    const auto top = static_cast<u16>(dtype == DType::boolean ? i % 2 : i / repeats);
    const int low = std::max(size - 2, 0);
    std::memcpy(element + low, &top, size - low);
    if (low == 0 || i % 4 == 3) continue;
    std::memset(element, 0, low);
    if (i % 4 == 1) element[0] = std::byte{1};
    if (i % 4 == 2) element[low - 1] = std::byte{0x80};
  }
  return array;
}

TEST_P(Expressions, EveryCastMatchesTheScalarOne) {
  Random random(1);
  for (int f = 0; f < dtype_count; ++f) {
    Array in = every_pattern(static_cast<DType>(f), random);
    for (int t = 0; t < dtype_count; ++t) {
      const auto to = static_cast<DType>(t);
      Array out(to, row_major_layout(in.layout.shape, size_of(to)), random);
      LoopBuilder builder;
      builder.store(out, builder.cast(builder.load(in), to));
      builder.run(*GetParam());
      for (std::int64_t i = 0; i < in.layout.shape[0]; ++i) {
        ASSERT_TRUE(match(out.at(i), scalar_cast(in.at(i), in.dtype, to).bytes.data(), to))
            << text(in.dtype, " to ", to, ", element ", i);
      }
    }
  }
}

TEST_P(Expressions, EveryOpGivesTheSameBitsAtAnyPosition) {
  Random random(2);
  constexpr std::int64_t count = 333;
  for (std::size_t o = 0; o < op_table.size(); ++o) {
    for (int d = 0; d < dtype_count; ++d) {
      const auto op = static_cast<Op>(o);
      const auto dtype = static_cast<DType>(d);
      if (op == Op::masked_fill || is_narrow_float(dtype) || !info(op).accepts(category(dtype))) {
        continue;
      }
      // Each result is computed twice, once from the reversed inputs.
      DType result = info(op).typing == Typing::compare ? DType::boolean : dtype;
      if (info(op).typing == Typing::real && category(dtype) == Category::complex) {
        result = dtype == DType::complex64 ? f32_type : DType::float64;
      }
      std::vector<Array> inputs;
      for (int k = 0; k < info(op).arity; ++k) {
        const DType type = op == Op::where && k == 0 ? DType::boolean : dtype;
        Array& input = inputs.emplace_back(type, row_major_layout({count}, size_of(type)), random);
        for (std::int64_t i = 0; i < count; i += type == DType::boolean ? 1 : 2) {
          const auto ordinary =
              std::bit_cast<std::array<std::byte, 8>>(between(random, -64, 64) / 7.0);
          std::memcpy(input.at(i), scalar_cast(ordinary.data(), DType::float64, type).bytes.data(),
                      size_of(type));
        }
      }
      std::vector outputs(2, Array(result, row_major_layout({count}, size_of(result)), random));
      for (Array& output : outputs) {
        LoopBuilder builder;
        std::vector<int> operands;
        for (Array& input : inputs) {
          operands.push_back(builder.load(input));
          input.layout = sliced(input.layout, 0, count - 1, count, -1);
        }
        builder.store(output, builder.op(op, result, operands));
        builder.run(*GetParam());
      }
      for (std::int64_t i = 0; i < count; ++i) {
        ASSERT_TRUE(match(outputs[0].at(i), outputs[1].at(count - 1 - i), result))
            << text(info(op).name, " of ", dtype, ", element ", i);
      }
    }
  }
}

/// Builds a random float32 expression, and evaluates it alongside.
class RandomExpression {
 public:
  RandomExpression(Random& random, const Dims& shape) : random_(random), shape_(shape) {
    arrays_.reserve(16);
  }

  void add_load() {
    constexpr DType dtypes[] = {f32_type,     DType::bfloat16, DType::float16,
                                DType::uint8, DType::int8,     DType::int16};
    const DType dtype = dtypes[between(random_, 0, 5)];
    Layout layout = row_major_layout(shape_, size_of(dtype));
    if (between(random_, 0, 2) == 0) layout.strides[between(random_, 0, 1)] = 0;
    Array& array = arrays_.emplace_back(dtype, layout, random_);
    const int loaded = builder.load(array);
    define(dtype == f32_type ? loaded : builder.cast(loaded, f32_type),
           [&](std::int64_t i) { return as_f32(array.at(i), dtype); });
  }

  void add_step() {
    const Value a = pick();
    const Value b = pick();
    const auto binary = [&](Op op, f32 (*function)(f32, f32)) {
      define(builder.op(op, f32_type, {a.number, b.number}),
             [&](std::int64_t i) { return function(a.expected[i], b.expected[i]); });
    };
    const auto unary = [&](Op op, f32 (*function)(f32)) {
      define(builder.op(op, f32_type, {a.number}),
             [&](std::int64_t i) { return function(a.expected[i]); });
    };
    switch (between(random_, 0, 8)) {
      case 0:
        return binary(Op::add, ops::add<f32>);
      case 1:
        return binary(Op::sub, ops::sub<f32>);
      case 2:
        return binary(Op::mul, ops::mul<f32>);
      case 3:
        return binary(Op::div, ops::div<f32>);
      case 4:
        return binary(Op::maximum, ops::maximum<f32>);
      case 5:
        return unary(Op::neg, ops::neg<f32>);
      case 6:
        return unary(Op::relu, ops::relu<f32>);
      case 7:
        return define(builder.scalar(f32_type, 1.5F), [](std::int64_t) { return 1.5F; });
      default:
        define(builder.cast(builder.cast(a.number, DType::bfloat16), f32_type),
               [&](std::int64_t i) { return cast<f32>(cast<bf16>(a.expected[i])); });
    }
  }

  /// In place of an input, where one has the layout.
  void add_store() {
    constexpr DType dtypes[] = {f32_type, DType::bfloat16, DType::float16};
    const DType dtype = dtypes[between(random_, 0, 2)];
    Layout layout = row_major_layout(shape_, size_of(dtype));
    if (between(random_, 0, 2) == 0) layout.strides[0] += 2 * size_of(dtype);
    Array* array = &arrays_.front();
    if (!outputs_.empty() || array->dtype != dtype || array->layout != layout) {
      array = &arrays_.emplace_back(dtype, layout, random_);
    }
    const Value value = outputs_.empty() ? values_.back() : pick();
    builder.store(*array, dtype == f32_type ? value.number : builder.cast(value.number, dtype));
    outputs_.emplace_back(array, value.expected);
  }

  bool is_right() const {
    for (const auto& [array, expected] : outputs_) {
      for (std::int64_t i = 0; i < std::ssize(expected); ++i) {
        const auto* wide = reinterpret_cast<const std::byte*>(&expected[i]);
        if (!match(array->at(i), scalar_cast(wide, f32_type, array->dtype).bytes.data(),
                   array->dtype)) {
          return false;
        }
      }
    }
    return true;
  }

  LoopBuilder builder;

 private:
  struct Value {
    int number;
    std::vector<f32> expected;
  };

  static f32 as_f32(const std::byte* element, DType dtype) {
    return std::bit_cast<std::array<f32, 4>>(scalar_cast(element, dtype, f32_type))[0];
  }

  Value pick() {
    const std::int64_t last = std::ssize(values_) - 1;
    return values_[between(random_, 0, 1) == 0 ? last : between(random_, 0, last)];
  }

  template <class At>
  void define(int number, At at) {
    Value& value = values_.emplace_back(Value{number, std::vector<f32>(element_count(shape_))});
    for (std::int64_t i = 0; i < std::ssize(value.expected); ++i) value.expected[i] = at(i);
  }

  Random& random_;
  Dims shape_;
  std::vector<Array> arrays_;
  std::vector<Value> values_;
  std::vector<std::pair<Array*, std::vector<f32>>> outputs_;
};

void expect_right(const Routines& routines, Random& random, const Dims& shape, int trial) {
  RandomExpression expression(random, shape);
  for (std::int64_t k = between(random, 1, 4); k > 0; --k) expression.add_load();
  for (std::int64_t k = between(random, 0, 12); k > 0; --k) expression.add_step();
  for (std::int64_t k = between(random, 0, 1) * between(random, 0, 2); k >= 0; --k)
    expression.add_store();
  const std::string description = expression.builder.run(routines, trial % 2 == 0);
  EXPECT_TRUE(expression.is_right()) << "trial " << trial << "\n" << description;
}

TEST_P(Expressions, RandomArithmeticIsExact) {
  Random random(3);
  for (int trial = 0; trial < 3000 && !HasFailure(); ++trial) {
    const std::int64_t columns = trial % 3 == 0 ? 64 * between(random, 1, 20)
                                                : between(random, 1, trial % 20 == 1 ? 9000 : 1300);
    expect_right(*GetParam(), random, {trial % 50 == 0 ? 150 : between(random, 1, 5), columns},
                 trial);
  }
}

TEST_P(Expressions, ATableGivesTheBitsThatComputingWould) {
  Random random(4);
  for (const DType dtype : {DType::bfloat16, DType::float16, DType::float8_e4m3fn, DType::int8}) {
    Array in = every_pattern(dtype, random);
    const std::int64_t count = in.layout.shape[0];
    Array widened(f32_type, row_major_layout({count}, 4), random);
    for (std::int64_t i = 0; i < count; ++i) {
      std::memcpy(widened.at(i), scalar_cast(in.at(i), dtype, f32_type).bytes.data(), 4);
    }
    const auto gelu = [&](Array& input, Array& out) {
      LoopBuilder builder;
      builder.store(out,
                    builder.op(Op::gelu, f32_type, {builder.cast(builder.load(input), f32_type)}));
      return builder.run(*GetParam());
    };
    std::vector outputs(2, widened);
    const std::string computed = gelu(widened, outputs[0]);
    const std::string looked_up = gelu(in, outputs[1]);
    for (std::int64_t i = 0; i < count; ++i) {
      ASSERT_TRUE(match(outputs[0].at(i), outputs[1].at(i), f32_type))
          << text(dtype, ", element ", i);
    }
    EXPECT_THAT(computed, testing::Not(HasSubstr("table")));
    EXPECT_THAT(looked_up, HasSubstr("table"));
  }
}

}  // namespace
}  // namespace anystride::cpu
