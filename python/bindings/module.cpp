#include <nanobind/nanobind.h>

#include <initializer_list>
#include <string>

#include "bindings.h"
#include "recording.h"

namespace anystride::python {
namespace {

/// `names` are those of the enumerators from zero to `last`.
template <auto last, std::size_t count>
void bind_enum(nb::module_& module, const char* name, const char* const (&names)[count]) {
  static_assert(static_cast<std::size_t>(last) + 1 == count);
  nb::enum_<decltype(last)> bound(module, name);
  for (std::size_t i = 0; i < count; ++i) bound.value(names[i], static_cast<decltype(last)>(i));
}

nb::str to_str(std::string_view text) { return nb::str(text.data(), text.size()); }

void bind_vocabulary(nb::module_& module) {
  nb::enum_<DType> dtypes(module, "DType");
  for (int code = 0; code < dtype_count; ++code) {
    dtypes.value(std::string(name_of(static_cast<DType>(code))).c_str(), static_cast<DType>(code));
  }
  module.def("size_of", &size_of);

  nb::list ops;
  for (const OpInfo& op : op_table) ops.append(nb::make_tuple(to_str(op.name), op.arity));
  module.attr("OP_TABLE") = nb::tuple(ops);
  module.attr("OPEN_END") = open_end;

  nb::enum_<NodeKind>(module, "NodeKind")
      .value("convert", NodeKind::convert)
      .value("bitcast", NodeKind::bitcast)
      .value("assign", NodeKind::assign)
      .value("full", NodeKind::full)
      .value("full_like", NodeKind::full_like)
      .value("arange", NodeKind::arange)
      .value("permute", NodeKind::permute)
      .value("transpose", NodeKind::transpose)
      .value("slice", NodeKind::slice)
      .value("select", NodeKind::select)
      .value("chunk", NodeKind::chunk)
      .value("unsqueeze", NodeKind::unsqueeze)
      .value("squeeze", NodeKind::squeeze)
      .value("expand", NodeKind::expand)
      .value("view", NodeKind::view)
      .value("unflatten", NodeKind::unflatten)
      .value("reshape", NodeKind::reshape)
      .value("flatten", NodeKind::flatten)
      .value("cat", NodeKind::cat)
      .value("flip", NodeKind::flip)
      .value("roll", NodeKind::roll)
      .value("pad", NodeKind::pad)
      .value("repeat", NodeKind::repeat)
      .value("repeat_interleave", NodeKind::repeat_interleave)
      .value("pixel_shuffle", NodeKind::pixel_shuffle)
      .value("pixel_unshuffle", NodeKind::pixel_unshuffle);
  bind_enum<Kink::hardtanh>(module, "Kink", {"own", "clamp", "hardtanh"});
  bind_enum<Order::channels_last>(module, "Order",
                                  {"keep", "row_major", "column_major", "channels_last"});
}

void bind_guards(nb::module_& module) {
  bind_enum<Kind::other>(module, "Kind",
                         {"torch", "numpy", "cupy", "number", "numpy_scalar", "other"});
  bind_enum<Fetch::cell>(
      module, "Fetch",
      {"given", "constant", "attribute", "item", "length", "keys", "code", "variable", "cell"});
  bind_enum<Check::number>(module, "Check",
                           {"same", "equal", "slot", "type", "object", "array", "number"});
  module.def("kind_of", &kind_of, nb::arg("value").none());
}

void bind_options(nb::module_& module) {
  bind_enum<Rounding::eager>(module, "Rounding", {"fused", "eager"});
  nb::class_<Tuning>(module, "Tuning")
      .def(nb::init<>())
      .def_rw("unroll", &Tuning::unroll)
      .def_rw("interleave", &Tuning::interleave)
      .def_rw("mixed_vectors", &Tuning::mixed_vectors)
      .def_rw("threads", &Tuning::threads)
      .def_rw("lanes", &Tuning::lanes)
      .def_rw("steps", &Tuning::steps);
}

void bind_report(nb::module_& module) {
  nb::class_<Report>(module, "Report")
      .def_prop_ro("text", [](const Report& report) { return to_str(report.text); })
      .def_ro("bytes_moved", &Report::bytes_moved)
      .def_ro("temporary_bytes", &Report::temporary_bytes)
      .def_prop_ro("kernels", [](const Report& report) {
        nb::list kernels;
        for (const Report::Kernel& kernel : report.kernels) {
          kernels.append(nb::make_tuple(to_str(kernel.family), to_str(kernel.source),
                                        nb::bytes(kernel.binary.data(), kernel.binary.size())));
        }
        return kernels;
      });
}

}  // namespace
}  // namespace anystride::python

NB_MODULE(_core, module) {
  using namespace anystride::python;
  // Adapters and caches last as long as the process, by design.
  nb::set_leak_warnings(false);
  bind_vocabulary(module);
  bind_guards(module);
  bind_options(module);
  bind_report(module);
  bind_tracing(module);
  bind_dispatcher(module);
  bind_tape(module);
  bind_engine(module);
  bind_conv(module);
  bind_system(module);
}
