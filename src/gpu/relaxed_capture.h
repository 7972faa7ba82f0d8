#pragma once

namespace anystride::gpu {

/// While any thread captures a graph, a driver refuses calls that might synchronise, unless the
/// calling thread says that they have nothing to do with the capture.
class RelaxedCapture {
 public:
  using SwapMode = int(int* mode);

  /// If the mode cannot be set, the call that needed it fails and says so.
  explicit RelaxedCapture(SwapMode* swap) : swap_(swap) { swap_(&mode_); }
  RelaxedCapture(const RelaxedCapture&) = delete;
  RelaxedCapture& operator=(const RelaxedCapture&) = delete;
  ~RelaxedCapture() { swap_(&mode_); }

  static constexpr int relaxed_mode = 2;  ///< In CUDA and HIP alike.

 private:
  SwapMode* swap_;
  int mode_ = relaxed_mode;
};

}  // namespace anystride::gpu
