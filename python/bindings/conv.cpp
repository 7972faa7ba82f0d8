#include "anystride/conv.h"

#include <nanobind/nanobind.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>

#include <algorithm>
#include <deque>
#include <utility>

#include "bindings.h"
#include "trace_cache.h"

// The compiled half of `Conv2d`. An epilogue is traced as any fused function is, on stand-ins of
// the logical shape [N, K, H, W] for the sums and for blocked arrays.

namespace anystride::python {
namespace {

constexpr std::size_t max_remembered = 32;

class Layer {
 public:
  Layer(nb::handle weight, nb::handle bias, const ConvOptions& options)
      : kind_(kind_of(weight)), conv_(pack(weight, bias, options)) {}

  /// `epilogue` is None or a fused function, and `outputs` is empty if the results are new.
  nb::object run(ConvVariant variant, nb::handle epilogue, const nb::tuple& given,
                 const nb::tuple& outputs) {
    if (Trace::active() != nullptr) {
      refuse("a convolution cannot run inside a fused function; make the rest its epilogue");
    }
    Frame frame;
    const auto [conv, arguments] = resolve(epilogue, given, frame);
    const std::vector<View> views = read_all(outputs);
    std::optional<ConvCall> call = conv.find(variant, arguments, views);
    if (!call) {
      const GilRelease compiling;
      call = conv.prepare(variant, arguments, views);
    }

    const Device device = std::get<View>(arguments[0]).device;
    const std::size_t count = call->results().size();
    std::array<void*, 2> addresses{};
    std::array<nb::object, 2> results;
    for (const nb::handle output : outputs) arrays().check_writable(output);
    for (std::size_t i = 0; i < count; ++i) {
      if (views.empty()) {
        results[i] = arrays().allocate(call->results()[i], device, addresses[i]);
      } else {
        results[i] = outputs[i];
        addresses[i] = views[i].data;
        arrays().mark_written(results[i]);
      }
    }
    Stream stream = arrays().current_stream(device);
    {
      std::optional<GilRelease> running;
      if (device.kind == DeviceKind::cpu) running.emplace();
      call->run(arguments, std::span(addresses).first(count), stream);
    }
    return count == 1 ? results[0] : nb::make_tuple(results[0], results[1]);
  }

  Report explain(ConvVariant variant, nb::handle epilogue, const nb::tuple& given,
                 const nb::tuple& outputs, std::string_view arch) {
    Frame frame;
    const auto [conv, arguments] = resolve(epilogue, given, frame);
    const std::vector<View> views = read_all(outputs);
    const GilRelease compiling;
    return conv.explain(variant, arguments, views, arch);
  }

 private:
  const Arrays& arrays() const { return arrays_of(library_of(kind_)); }

  View describe(nb::handle array) const {
    if (!is_array(kind_) || kind_of(array) != kind_) {
      const std::string message =
          "conv2d: expected arrays of one library, but got " + python::class_name(array);
      throw nb::type_error(message.c_str());
    }
    View view;
    arrays().read(array, view);
    return view;
  }

  void check_no_gradient(nb::handle array) const {
    if (!arrays().requires_grad(array)) return;
    refuse(
        "conv2d: a tensor needs a gradient, which Conv2d does not compute: call under "
        "torch.no_grad(), or pass tensor.detach()");
  }

  View read(nb::handle array) const {
    View view = describe(array);
    if (arrays().grad_enabled()) check_no_gradient(array);
    return view;
  }

  std::vector<View> read_all(const nb::tuple& objects) const {
    std::vector<View> views;
    for (const nb::handle object : objects) views.push_back(read(object));
    return views;
  }

  /// The memory comes from the arrays' library, so its rules for streams hold for this too.
  Conv2d pack(nb::handle weight, nb::handle bias, const ConvOptions& options) {
    const View weights = describe(weight);
    const auto allocate = [&](std::int64_t bytes) {
      void* data = nullptr;
      storage_ =
          arrays().allocate({DType::uint8, {bytes}, {1}, std::nullopt}, weights.device, data);
      return std::shared_ptr<void>(data, [](void* /*owned by storage_*/) {});
    };
    return {weights, bias.is_none() ? std::nullopt : std::optional(describe(bias)), options,
            arrays().current_stream(weights.device), allocate};
  }

  /// One element, seen under `shape`. `position` keeps two arguments from being one object.
  nb::object stand_in(std::size_t position, DType dtype, const Dims& shape, Device device) {
    for (const StandIn& known : stand_ins_) {
      if (known.position == position && known.dtype == dtype && known.shape == shape) {
        return known.array;
      }
    }
    void* data = nullptr;
    const nb::object element =
        arrays().allocate({dtype, {1}, {size_of(dtype)}, std::nullopt}, device, data);
    nb::object array = arrays().alias(element, {dtype, shape, Dims::filled(shape.size(), 0), 0});
    remember(stand_ins_, {position, dtype, shape, array});
    return array;
  }

  template <class Entry>
  static void remember(std::deque<Entry>& entries, Entry entry) {
    entries.push_front(std::move(entry));
    if (entries.size() > max_remembered) entries.pop_back();
  }

  Conv2d with_epilogue(const Function& function) {
    for (const auto& [known, conv] : by_epilogue_) {
      if (&known.graph() == &function.graph()) return conv;
    }
    remember(by_epilogue_, {function, conv_.with_epilogue(function)});
    return by_epilogue_.front().second;
  }

  /// The layer with this call's epilogue, and its arguments, which `frame` keeps alive.
  std::pair<Conv2d, std::vector<Argument>> resolve(nb::handle epilogue, const nb::tuple& given,
                                                   Frame& frame) {
    const View input = read(given[0]);
    if (epilogue.is_none()) {
      if (given.size() > 1) throw nb::type_error("conv2d: there is no epilogue to take arguments");
      return {conv_, {input}};
    }
    const Dims shape = conv_.output_shape(input);
    std::vector<nb::object> traced{stand_in(0, DType::float32, shape, input.device)};
    std::vector<std::optional<View>> real{input};
    for (std::size_t position = 1; position < given.size(); ++position) {
      const nb::handle argument = given[position];
      const View view = kind_of(argument) == kind_ ? describe(argument) : View();
      const bool is_blocked = view.shape.size() == 5;
      const Dims logical{view.shape[0], shape[1], view.shape[2], view.shape[3]};
      traced.push_back(is_blocked ? stand_in(position, view.dtype, logical, input.device)
                                  : nb::borrow(argument));
      real.push_back(is_blocked ? std::optional(read(argument)) : std::nullopt);
    }

    const std::shared_ptr<const Recording> recording = trace_call(epilogue, traced, frame);
    if (!recording->function || recording->output.form != Output::Form::result) {
      throw nb::type_error("conv2d: the epilogue must return one array");
    }
    std::vector<Argument> arguments = frame.arguments();
    for (std::size_t index = 0; index < arguments.size(); ++index) {
      const Operand& operand = recording->operands[index];
      const nb::object& object = frame.slots[operand.slot];
      if (operand.differentiated) check_no_gradient(object);
      for (std::size_t position = 0; position < real.size(); ++position) {
        if (real[position] && object.is(traced[position])) arguments[index] = *real[position];
      }
    }
    return {with_epilogue(*recording->function), std::move(arguments)};
  }

  struct StandIn {
    std::size_t position;
    DType dtype;
    Dims shape;
    nb::object array;
  };

  Kind kind_;
  nb::object storage_;
  Conv2d conv_;
  std::deque<StandIn> stand_ins_;
  std::deque<std::pair<Function, Conv2d>> by_epilogue_;
};

}  // namespace

void bind_conv(nb::module_& module) {
  nb::enum_<ConvKernel>(module, "ConvKernel")
      .value("automatic", ConvKernel::automatic)
      .value("direct", ConvKernel::direct)
      .value("gemm", ConvKernel::gemm)
      .value("gemm_split_batch", ConvKernel::gemm_split_batch);
  nb::enum_<ConvVariant>(module, "ConvVariant")
      .value("plain", ConvVariant::plain)
      .value("maxpool", ConvVariant::maxpool)
      .value("resize_add", ConvVariant::resize_add);
  nb::class_<ConvOptions>(module, "ConvOptions")
      .def(nb::init<>())
      .def_rw("stride", &ConvOptions::stride)
      .def_rw("padding", &ConvOptions::padding)
      .def_rw("dilation", &ConvOptions::dilation)
      .def_rw("groups", &ConvOptions::groups)
      .def_rw("padding_value", &ConvOptions::padding_value)
      .def_rw("channels", &ConvOptions::channels, nb::for_setter(nb::arg().none()))
      .def_rw("kernel", &ConvOptions::kernel);
  nb::class_<Layer>(module, "ConvLayer")
      .def(nb::init<nb::handle, nb::handle, const ConvOptions&>(), nb::arg().none(),
           nb::arg().none(), nb::arg())
      .def("run", &Layer::run, nb::arg(), nb::arg().none(), nb::arg(), nb::arg())
      .def("explain", &Layer::explain, nb::arg(), nb::arg().none(), nb::arg(), nb::arg(),
           nb::arg());
}

}  // namespace anystride::python
