#include "base/exceptions.h"

#include <exception>
#include <new>

#include "base/strings.h"

namespace purlin {

absl::Status CatchExceptions(absl::FunctionRef<absl::Status()> work) {
  // Made beforehand, since making a status allocates and copying one does not.
  static const auto& out_of_memory =
      *new absl::Status(absl::ResourceExhaustedError("out of memory"));
  try {
    return work();
  } catch (const QueryStopped& stopped) {
    return stopped.reason;
  } catch (const std::bad_alloc&) {
    return out_of_memory;
  } catch (const std::exception& error) {
    return absl::InternalError(StrCat("unexpected failure: ", error.what()));
  } catch (...) {
    return absl::InternalError("unexpected failure");
  }
}

}  // namespace purlin
