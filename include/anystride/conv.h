#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "anystride/function.h"

// Forward 2-D convolution, with a fused function applied to its result. An image is [N, C, H, W]
// with any strides, or [N, C0, H, W, C1] with its channels in blocks. See docs/convolution.md.

namespace anystride {

/// Which GPU kernel runs. The CPU has only one.
enum class ConvKernel : std::uint8_t {
  automatic,
  direct,
  gemm,
  gemm_split_batch,  ///< Four images share each pixel's index arithmetic.
};

struct ConvOptions {
  std::array<std::int64_t, 2> stride{1, 1};  ///< Down and across, as is `dilation`.
  std::array<std::int64_t, 4> padding{};     ///< Left, right, top and bottom.
  std::array<std::int64_t, 2> dilation{1, 1};
  std::int64_t groups = 1;
  std::int64_t padding_value = 0;  ///< For integer input: its zero point.
  /// The input's channels, if blocked weights end in padding. By default they have none.
  std::optional<std::int64_t> channels{};
  ConvKernel kernel = ConvKernel::automatic;
};

enum class ConvVariant : std::uint8_t {
  plain,       ///< Writes v = epilogue(conv + bias).
  maxpool,     ///< Writes v, and its 2x2 maximum at stride 2.
  resize_add,  ///< target[n, k, 2h + i, 2w + j] += v[n, k, h, w]
};

/// A convolution planned and compiled for the layouts of some arguments.
class ConvCall {
 public:
  struct State;
  explicit ConvCall(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  /// New results follow the input's layout.
  std::span<const ArrayInfo> results() const;

  /// As `Call::run`.
  void run(std::span<const Argument> arguments, std::span<void* const> results,
           Stream stream) const;

 private:
  std::shared_ptr<const State> state_;
};

/// A layer. Its `arguments` are the input and then the epilogue's further arguments. Copies share
/// the weights and the plans, and any thread may call it.
class Conv2d {
 public:
  /// Gives 16-byte aligned memory on the weights' device.
  using Allocator = std::function<std::shared_ptr<void>(std::int64_t bytes)>;

  /// Packs `weight`, [K, C / groups, Y, X] or [K, C0, Y, X, C1], and `bias`, [K], into a copy of
  /// its own, in order on `stream`. With no `allocate`, the copy is also freed in order on
  /// `stream`, which must then outlive this layer.
  Conv2d(const View& weight, const std::optional<View>& bias, const ConvOptions& options = {},
         Stream stream = nullptr, const Allocator& allocate = {});

  /// The same weights, with `epilogue` applied to conv + bias. That is its first argument, as
  /// float32 [N, K, H, W].
  Conv2d with_epilogue(const Function& epilogue) const;

  /// [N, K, H, W] for this input.
  Dims output_shape(const View& input) const;

  void operator()(std::initializer_list<Argument> arguments, const View& out,
                  Stream stream = nullptr) const;
  void maxpool(std::initializer_list<Argument> arguments, const View& out, const View& pooled,
               Stream stream = nullptr) const;
  void resize_add(std::initializer_list<Argument> arguments, const View& target,
                  Stream stream = nullptr) const;

  /// As those of `Function`. The target of `resize_add` is its output.
  ConvCall prepare(ConvVariant variant, std::span<const Argument> arguments,
                   std::span<const View> outputs = {}) const;
  std::optional<ConvCall> find(ConvVariant variant, std::span<const Argument> arguments,
                               std::span<const View> outputs = {}) const;
  Report explain(ConvVariant variant, std::span<const Argument> arguments,
                 std::span<const View> outputs = {}, std::string_view arch = {}) const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace anystride
