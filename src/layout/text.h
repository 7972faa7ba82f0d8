#pragma once

#include <concepts>
#include <stdexcept>
#include <string>
#include <string_view>

namespace anystride {

/// Strings, numbers and whatever has a `to_string` or a `name_of`, joined.
template <class... Parts>
std::string text(const Parts&... parts) {
  std::string joined;
  const auto append = [&]<class Part>(const Part& part) {
    using std::to_string;
    if constexpr (std::convertible_to<Part, std::string_view>) {
      joined += std::string_view(part);
    } else if constexpr (requires { name_of(part); }) {
      joined += name_of(part);
    } else {
      joined += to_string(part);
    }
  };
  (append(parts), ...);
  return joined;
}

/// Reports misuse.
template <class... Parts>
[[noreturn, gnu::cold]] void refuse(const Parts&... parts) {
  throw std::invalid_argument(text(parts...));
}

}  // namespace anystride
