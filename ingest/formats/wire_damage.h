// Reports where a protobuf file could not be read on.
#pragma once

#include "base/strings.h"
#include "base/wire.h"
#include "shard/skip_kinds.h"

namespace purlin {

// Nothing is added for damage to `source` itself, which ReadContext reports.
inline void CountWireDamage(const WireStream& wire, const ByteStream& source, Skips& skips) {
  if (wire.fault() == WireStream::Fault::kNone || !source.damage().empty()) return;
  const char* cause = wire.fault() == WireStream::Fault::kCut ? "cut short" : "corrupt";
  CountSkip(skips, skips::kDamagedFile,
            {.detail = StrCat("it is ", cause, " after byte ", wire.offset())});
}

}  // namespace purlin
