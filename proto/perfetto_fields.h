// The field numbers of Perfetto's trace format that purlin reads or writes, from its
// perfetto_trace.proto. Each name starts with the message that it belongs to.
#pragma once

#include <cstdint>

namespace purlin::perfetto {

enum Field : uint32_t {
  kTracePacket = 1,

  kPacketTimestamp = 8,
  kPacketSequence = 10,
  kPacketEvent = 11,
  kPacketInterned = 12,
  kPacketFlags = 13,
  kPacketStats = 35,
  kPacketCompressed = 50,
  kPacketTrack = 60,

  kEventCategoryId = 3,
  kEventAnnotation = 4,
  kEventType = 9,
  kEventNameId = 10,
  kEventTrack = 11,
  kEventCategory = 22,
  kEventName = 23,
  kEventFlow = 47,
  kEventEndsFlow = 48,

  kAnnotationNameId = 1,
  kAnnotationUnsigned = 3,
  kAnnotationSigned = 4,
  kAnnotationDouble = 5,
  kAnnotationText = 6,
  kAnnotationName = 10,
  kAnnotationTextId = 17,

  kInternedCategory = 1,
  kInternedEventName = 2,
  kInternedAnnotationName = 3,
  kInternedAnnotationText = 29,
  kEntryId = 1,
  kEntryText = 2,

  kTrackId = 1,
  kTrackName = 2,
  kTrackProcess = 3,
  kTrackThread = 4,
  kTrackParent = 5,
  kProcessId = 1,  // in a thread's descriptor too
  kProcessName = 6,

  kStatsBuffer = 1,
  kBufferOverwritten = 3,
  kBufferDiscarded = 18,
};

enum EventType : uint32_t { kSliceBegin = 1, kSliceEnd = 2, kInstant = 3 };
enum PacketFlag : uint32_t { kForgetsInterned = 1, kNeedsInterned = 2 };

// The sequence of the first packet of purlin's own exports, which are not read back as new runs.
inline constexpr uint32_t kExportSequence = 0x70726c6e;

}  // namespace purlin::perfetto
