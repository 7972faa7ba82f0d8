#include "anystride/fuse.h"

namespace anystride {

void copy(const Argument& source, const View& target, Stream stream) {
  static const Function function = fuse([](const Expr& from, const Expr& to) { assign(to, from); });
  function({source, target}, {}, stream);
}

}  // namespace anystride
