#include "gateway/saved_index.h"

#include <absl/container/flat_hash_map.h>

#include <tuple>
#include <utility>

#include "base/codec.h"

namespace purlin {
namespace {

// Takes `archive` through every member of `value`, so that a new one cannot be forgotten. The codec
// cannot do this alone, since an entry's names are pointers.
template <typename Archive, typename Value>
void WalkMembers(Archive& archive, Value& value) {
  using Type = std::remove_const_t<Value>;
  if constexpr (std::is_same_v<Type, const std::string*>) {
    archive.Name(value);
  } else if constexpr (std::is_same_v<Type, bool> || codec::IsNumbers<Type>() ||
                       codec::NumberList<Type>) {
    archive.Plain(value);
  } else if constexpr (codec::kIs<Type, std::vector>) {
    archive.Length(value);
    for (auto& element : value) WalkMembers(archive, element);
  } else if constexpr (codec::kIs<Type, std::optional>) {
    archive.Presence(value);
    if (value) WalkMembers(archive, *value);
  } else {
    std::apply([&](auto&... member) { (WalkMembers(archive, member), ...); },
               codec::MembersOf(value));
  }
}

struct NameReleaser {
  void Plain(const auto& /*value*/) {}
  void Length(const auto& /*list*/) {}
  void Presence(const auto& /*optional*/) {}
  void Name(const std::string* name) const { names.Release(name); }

  NamePool& names;
};

// A name is written out where it first occurs, and is a number from then on.
struct EntryWriter {
  void Plain(const auto& value) { encoder.Put(value); }
  void Length(const auto& list) { encoder.Put(static_cast<uint32_t>(list.size())); }
  void Presence(const auto& optional) { encoder.Put(optional.has_value()); }
  void Name(const std::string* name) {
    const auto [known, is_new] = numbers.emplace(name, static_cast<uint32_t>(numbers.size()));
    encoder.Put(known->second);
    if (is_new) encoder.Put(*name);
  }

  Encoder encoder;
  absl::flat_hash_map<const std::string*, uint32_t> numbers;
};

// The entries that it has read must stay while it reads on, since they hold the names of `seen`.
struct EntryReader {
  void Plain(auto& value) { decoder.Get(value); }
  void Length(auto& list) { list.resize(TakeBelow(size + 1)); }
  void Presence(auto& optional) {
    if (decoder.Take<bool>()) optional.emplace();
  }
  void Name(const std::string*& name) {
    const size_t number = TakeBelow(seen.size() + 1);
    name = number < seen.size() ? names.Share(seen[number])
                                : seen.emplace_back(names.Intern(decoder.Take<std::string>()));
  }

  size_t TakeBelow(size_t limit) {
    const auto number = decoder.Take<uint32_t>();
    if (number < limit) return number;
    decoder.Fail();
    return 0;
  }

  Decoder decoder;
  size_t size;  // of the bytes, of which each element of a list takes some
  NamePool& names;
  std::vector<const std::string*> seen;
};

}  // namespace

std::shared_ptr<const JobIndexEntry> ShareEntry(JobIndexEntry entry, NamePool& names) {
  return {new JobIndexEntry(std::move(entry)), [&names](const JobIndexEntry* last) {
            const std::unique_ptr<const JobIndexEntry> owned(last);
            NameReleaser releaser = {names};
            WalkMembers(releaser, *owned);
          }};
}

std::string EncodeIndexEntries(std::string_view build, std::span<const SavedEntry> entries) {
  EntryWriter writer;
  writer.Plain(std::string(build));
  writer.Length(entries);
  for (const SavedEntry& saved : entries) {
    writer.Plain(saved.stem);
    WalkMembers(writer, *saved.entry);
  }
  return std::move(writer.encoder).Finish();
}

absl::StatusOr<std::vector<SavedEntry>> DecodeIndexEntries(std::string_view build,
                                                           std::string_view bytes,
                                                           NamePool& names) {
  EntryReader reader = {Decoder(bytes), bytes.size(), names};
  if (reader.decoder.Take<std::string>() != build)
    return FailedPrecondition("another build saved these index entries");
  std::vector<SavedEntry> entries;
  reader.Length(entries);
  for (SavedEntry& saved : entries) {
    reader.Plain(saved.stem);
    JobIndexEntry entry;
    WalkMembers(reader, entry);
    saved.entry = ShareEntry(std::move(entry), names);
  }
  RETURN_IF_ERROR(reader.decoder.Finish());
  return entries;
}

}  // namespace purlin
