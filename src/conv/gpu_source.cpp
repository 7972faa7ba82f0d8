#include "conv/gpu_source.h"

#include <array>

#include "conv/gpu_arguments.h"
#include "gpu/source.h"
#include "layout/text.h"

namespace anystride::conv {
namespace {

using gpu::constant;
using gpu::flag;

/// `Compute::compute` takes the sums, the other loads in order, and the result.
std::string expression_of(const Problem& problem) {
  anystride::GpuPlan plan;
  plan.loop = problem.epilogue.loop;
  const auto add = [&](DType dtype, bool is_store, int slot) {
    Operand& operand = plan.operands.emplace_back();
    operand.dtype = dtype;
    operand.is_store = is_store;
    operand.slots = {slot};
  };
  add(problem.filter.sum_dtype(), false, -1);
  for (int slot = 0; slot < std::ssize(plan.loop.loads); ++slot) {
    if (problem.epilogue.loads[slot]) {
      add(plan.loop.loads[slot].dtype, false, slot);
    } else {
      plan.operands.front().slots = {slot};
    }
  }
  add(problem.epilogue.dtype(), true, 0);
  return gpu::expression_of(plan);
}

std::string type_of(const Image& image, ChannelAccess access, bool per_pixel = true) {
  return text("Image<", gpu::type_name(image.dtype), ", Stride, ", image.block, ", ",
              access.adjacent ? "true" : "false", ", ", access.piece, ", ",
              per_pixel ? "true" : "false", ">");
}

std::string filter_config(const Filter& filter, const Packing& packing) {
  const ConvOptions& options = filter.options;
  return constant("groups", packing.groups) + constant("channels", packing.channels) +
         constant("filters", packing.filters) + constant("tiles", packing.thread_filters() / 2) +
         constant("filter_rows", filter.rows) + constant("filter_columns", filter.columns) +
         constant("row_stride", options.stride[0]) + constant("column_stride", options.stride[1]) +
         constant("row_dilation", options.dilation[0]) +
         constant("column_dilation", options.dilation[1]) +
         flag("is_diagonal", packing.is_diagonal()) +
         flag("has_padding_value", options.padding_value != 0);
}

std::string walk_config(const GpuPlan& plan) {
  const std::string common = constant("threads", plan.threads) + constant("rows", plan.rows) +
                             constant("unrolled_steps", plan.unrolled_steps) +
                             flag("pairs_columns", plan.pairs_columns) +
                             flag("uses_matrices", plan.uses_matrices) +
                             flag("input_is_buffer", plan.input_buffer.has_value());
  if (const auto* direct = std::get_if<DirectPlan>(&plan.walk)) {
    return common + constant("warps_across", direct->warps_across) +
           constant("warps_down", direct->warps_down) + constant("together", direct->together) +
           constant("phase_columns", direct->phase_columns) +
           constant("plane_chunks", direct->plane_chunks) +
           constant("exchange_start", direct->exchange_start) +
           constant("exchange_bytes", direct->exchange_bytes);
  }
  constexpr std::array sites{"pixel", "window", "images"};
  const auto& gemm = std::get<GemmPlan>(plan.walk);
  return text(common, constant("warp_banks", gemm.warp_banks), constant("stages", gemm.stages),
              "  static constexpr Site site = Site::", sites.at(static_cast<int>(gemm.site)),
              ";\n");
}

std::string config_of(const Problem& problem, const GpuPlan& plan) {
  constexpr std::array finishes{"store", "maxpool", "resize_add"};
  const Image& output = problem.outputs.front();
  const Image& pooled = problem.outputs.back();
  return text("using Stride = ", plan.wide_strides ? "i64" : "i32",
              ";\n\nstruct Config {\n  using Expression = Compute;\n  using Input = ",
              type_of(problem.input, plan.input),
              ";\n  using Output = ", type_of(output, plan.outputs.front()),
              ";\n  using Pooled = ", type_of(pooled, plan.outputs.back()),
              ";\n  static constexpr Finish finish = Finish::",
              finishes.at(static_cast<int>(problem.variant)), ";\n",
              constant("output_channels", problem.written_channels(output)),
              constant("pooled_channels", problem.written_channels(pooled)),
              flag("output_exchanges", plan.outputs.front().exchanges),
              flag("pooled_exchanges", plan.outputs.back().exchanges),
              filter_config(problem.filter, plan.packing), walk_config(plan), "};\n\n");
}

std::string kernel_type(const Problem& problem, const GpuPlan& plan) {
  std::string type =
      std::holds_alternative<DirectPlan>(plan.walk) ? "Direct<Config" : "Gemm<Config";
  for (std::size_t slot = 0; slot < plan.loads.size(); ++slot) {
    const std::optional<Image>& load = problem.epilogue.loads[slot];
    if (!load) continue;
    const Dims& strides = load->layout.strides;
    const bool per_pixel = (strides[batch_axis] | strides[row_axis] | strides[column_axis]) != 0;
    type += text(",\n    Load<", slot, ", ", type_of(*load, plan.loads[slot], per_pixel), ", ",
                 problem.is_target(*load) ? "true" : "false", ">");
  }
  return type + ">";
}

}  // namespace

std::string source_of(const Problem& problem, const GpuPlan& plan) {
  return text("#include \"kernels/conv/", family_of(plan),
              ".h\"\n\nnamespace anystride::kernels {\n\n", expression_of(problem),
              config_of(problem, plan),
              gpu::entry_of(kernel_type(problem, plan), sizeof(GpuArguments),
                            text("Config::threads, ", plan.resident_blocks)),
              "\n}\n");
}

}  // namespace anystride::conv
