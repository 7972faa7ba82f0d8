#include "gpu/source.h"

#include <algorithm>
#include <array>

#include "gpu/driver.h"
#include "layout/text.h"

namespace anystride::gpu {
namespace {

std::string_view mode_name(Mode mode) {
  static constexpr std::array<std::string_view, 8> names = {
      "Mode::vector",   "Mode::shifted", "Mode::straddling", "Mode::broadcast",
      "Mode::two_rows", "Mode::scalar",  "Mode::position",   "Mode::staged"};
  return names.at(static_cast<int>(mode));
}

std::string_view truth(bool value) { return value ? "true" : "false"; }

/// `item(0)`, `item(1)`, ... with `separator` between.
template <class Item>
std::string listed(std::size_t count, std::string_view separator, const Item& item) {
  std::string list;
  for (std::size_t index = 0; index < count; ++index) {
    list += text(index > 0 ? separator : "", item(index));
  }
  return list;
}

/// The expression's name for a load or a store.
std::string element_of(const GpuPlan& plan, bool is_store, int slot) {
  const auto operand = std::ranges::find_if(plan.operands, [&](const Operand& each) {
    return each.is_store == is_store && std::ranges::contains(each.slots, slot);
  });
  return text("operand", operand - plan.operands.begin(), "[",
              std::ranges::find(operand->slots, slot) - operand->slots.begin(), "]");
}

std::string value_of(const GpuPlan& plan, const Instruction& instruction) {
  const std::string_view type = type_name(instruction.dtype);
  const auto for_both = [&](const std::string& function) {
    const auto arity = std::ranges::count_if(instruction.operands, [](int v) { return v >= 0; });
    const auto call = [&](std::string_view half) {
      const auto operand = [&](std::size_t n) {
        return text("v", instruction.operands.at(n), half);
      };
      return text(function, "(", listed(arity, ", ", operand), ")");
    };
    return text("{", call(".a"), ", ", call(".b"), "}");
  };
  switch (instruction.step) {
    case Step::load:
      return element_of(plan, false, instruction.slot);
    case Step::scalar:
      return text("scalars[", instruction.slot, "].as<", type, ">()");
    case Step::cast:
      return text("cast_both<", type, ">(v", instruction.operands[0], ")");
    case Step::bitcast:
      return for_both(text("bit_cast<", type, ">"));
    default:
      return for_both(text("ops::", info(instruction.op).name));
  }
}

std::string config_of(const GpuPlan& plan) {
  std::string source =
      text("struct Config {\n  using Index = ", plan.wide_index ? "u64" : "u32",
           ";\n  using Expression = Compute;\n",
           constant("scalar_count", std::max<std::int64_t>(std::ssize(plan.loop.scalars), 1)),
           constant("threads", plan.threads), constant("lanes", plan.lanes),
           constant("steps", plan.steps));
  if (const auto* stream = std::get_if<StreamPlan>(&plan.walk)) {
    source += constant("rank", stream->rank) + flag("whole_rows", stream->whole_rows) +
              flag("long_rows", stream->long_rows) + flag("interleave", plan.interleave);
  } else {
    const Operand& anchor = first_store(plan.operands);
    source += constant("anchor", &anchor - plan.operands.data()) +
              constant("anchor_size", anchor.size()) +
              flag("ragged", std::get<TilePlan>(plan.walk).ragged);
  }
  return source + "};\n\n";
}

std::string operand_type(const GpuPlan& plan, std::size_t index) {
  const Operand& operand = plan.operands[index];
  unsigned used = 0;
  for (int member = 0; member < operand.width(); ++member) {
    if (operand.slots[member] >= 0) used |= 1U << member;
  }
  const bool is_wide = operand.mode == Mode::vector || operand.mode == Mode::shifted;
  return text("\n    Operand<", index, ", ", type_name(operand.dtype), ", ",
              truth(operand.is_store), ", ", mode_name(operand.mode), ", ", truth(operand.is_flat),
              ", ", operand.width(), ", ", used, ", ", truth(is_wide && operand.step() < 0), ", ",
              truth(operand.is_nontemporal), ">");
}

std::string kernel_type(const GpuPlan& plan) {
  const std::string operands =
      listed(plan.operands.size(), ",", [&](std::size_t n) { return operand_type(plan, n); });
  const auto* tile = std::get_if<TilePlan>(&plan.walk);
  if (tile == nullptr) return text("Stream<Config,", operands, ">");
  const std::string stages = listed(tile->stages.size(), ",", [&](std::size_t index) {
    const StagePlan& stage = tile->stages[index];
    const Operand& operand = plan.operands[index];
    return text("\n    Stage<", index, ", ", type_name(operand.dtype), ", ",
                truth(operand.is_store), ", ", mode_name(stage.mode), ", ", stage.lanes, ", ",
                stage.steps, ", ", stage.skew, ", ", truth(stage.is_async), ">");
  });
  return text("Tile<Config, StageList<", stages, ">,", operands, ">");
}

}  // namespace

std::string_view type_name(DType dtype) {
  static constexpr std::array<std::string_view, dtype_count> names = {
      "bool",   "i8",         "i16",        "i32", "i64",  "u8",  "u16", "u32", "u64", "f8e4m3fn",
      "f8e5m2", "f8e4m3fnuz", "f8e5m2fnuz", "f16", "bf16", "f32", "f64", "c64", "c128"};
  return names.at(static_cast<int>(dtype));
}

std::string expression_of(const GpuPlan& plan) {
  std::string source =
      "struct Compute {\n  static AX_INLINE void compute(const ScalarSlot* scalars";
  for (std::size_t index = 0; index < plan.operands.size(); ++index) {
    const Operand& operand = plan.operands[index];
    source += text(", ", operand.is_store ? "" : "const ", "Pair<", type_name(operand.dtype),
                   ">* operand", index);
  }
  source += ") {\n";
  const Loop& loop = plan.loop;
  for (std::size_t index = 0; index < loop.code.size(); ++index) {
    source += text("    const Pair<", type_name(loop.code[index].dtype), "> v", index, " = ",
                   value_of(plan, loop.code[index]), ";\n");
  }
  for (int slot = 0; slot < std::ssize(loop.results); ++slot) {
    source += text("    ", element_of(plan, true, slot), " = v", loop.results[slot], ";\n");
  }
  return source + "  }\n};\n\n";
}

std::string constant(std::string_view name, std::int64_t value) {
  return text("  static constexpr int ", name, " = ", value, ";\n");
}

std::string flag(std::string_view name, bool value) {
  return text("  static constexpr bool ", name, " = ", truth(value), ";\n");
}

std::string entry_of(std::string_view kernel_type, std::size_t parameter_bytes,
                     std::string_view launch_bounds) {
  return text("using Kernel = ", kernel_type,
              ";\nstatic_assert(sizeof(Kernel::Arguments) == ", parameter_bytes, ");\n\nAX_ENTRY(",
              entry_name, ", Kernel, ", launch_bounds, ")\n");
}

std::string source_of(const GpuPlan& plan, std::size_t parameter_bytes) {
  const bool has_ops = std::ranges::contains(plan.loop.code, Step::op, &Instruction::step);
  return text(has_ops ? "#include \"kernels/ops.h\"\n" : "", "#include \"kernels/",
              std::holds_alternative<TilePlan>(plan.walk) ? "tile" : "stream",
              ".h\"\n\nnamespace anystride::kernels {\n\n", expression_of(plan), config_of(plan),
              entry_of(kernel_type(plan), parameter_bytes, "Config::threads"), "\n}\n");
}

}  // namespace anystride::gpu
