#include "base/byte_stream.h"

#include <fcntl.h>
#include <isa-l/igzip_lib.h>

#include <algorithm>
#include <utility>

#include "base/file_descriptor.h"
#include "base/inflation_limit.h"
#include "base/utf8.h"

namespace purlin {
namespace {

class FileStream : public ByteStream {
 public:
  FileStream(FileDescriptor file, Progress* progress)
      : file_(std::move(file)), progress_(progress) {}

  absl::StatusOr<size_t> Read(std::span<char> out) override {
    ASSIGN_OR_RETURN(const size_t got, file_.Read(out));
    if (progress_ != nullptr) progress_->Advance(static_cast<int64_t>(got));
    return got;
  }

 private:
  FileDescriptor file_;
  Progress* progress_;
};

// Some bytes in memory, and then the rest of another stream, if there is one.
class PrefixedStream : public ByteStream {
 public:
  PrefixedStream(std::string prefix, std::unique_ptr<ByteStream> rest,
                 size_t chunk = std::numeric_limits<size_t>::max())
      : prefix_(std::move(prefix)), rest_(std::move(rest)), chunk_(chunk) {}

  absl::StatusOr<size_t> Read(std::span<char> out) override {
    if (position_ == prefix_.size()) return rest_ ? rest_->Read(out) : 0;
    const size_t size = prefix_.copy(out.data(), std::min(out.size(), chunk_), position_);
    position_ += size;
    return size;
  }
  std::string damage() const override { return rest_ ? rest_->damage() : ""; }

 private:
  std::string prefix_;
  size_t position_ = 0;
  std::unique_ptr<ByteStream> rest_;
  size_t chunk_;
};

// Looks at a stream's first bytes when they are first wanted, and lets `choose` wrap it.
class SniffingStream : public ByteStream {
 public:
  using Choose = std::unique_ptr<ByteStream> (*)(std::string, std::unique_ptr<ByteStream>);
  SniffingStream(std::unique_ptr<ByteStream> stream, Choose choose)
      : stream_(std::move(stream)), choose_(choose) {}

  absl::StatusOr<size_t> Read(std::span<char> out) override {
    if (choose_ != nullptr) {
      ASSIGN_OR_RETURN(std::string head, ReadUpTo(*stream_, 4));
      stream_ = std::exchange(choose_, nullptr)(std::move(head), std::move(stream_));
    }
    return stream_->Read(out);
  }
  std::string damage() const override { return stream_->damage(); }

 private:
  std::unique_ptr<ByteStream> stream_;
  Choose choose_;
};

class GzipStream : public ByteStream {
 public:
  explicit GzipStream(std::unique_ptr<ByteStream> packed) : packed_(std::move(packed)) {
    isal_inflate_init(&state_);
    state_.crc_flag = ISAL_GZIP;
  }

  absl::StatusOr<size_t> Read(std::span<char> out) override {
    const auto wanted = static_cast<uint32_t>(std::min<size_t>(out.size(), 1 << 30));
    state_.next_out = reinterpret_cast<uint8_t*>(out.data());
    state_.avail_out = wanted;
    while (!ended_ && state_.avail_out == wanted) RETURN_IF_ERROR(Inflate());
    const size_t size = wanted - state_.avail_out;
    inflated_ += size;
    RETURN_IF_ERROR(kStreamInflation.Check(packed_bytes_, inflated_));
    return size;
  }
  std::string damage() const override { return damage_; }

 private:
  absl::Status Inflate() {
    if (state_.avail_in == 0) {
      ASSIGN_OR_RETURN(state_.avail_in, ReadFully(*packed_, input_));
      state_.next_in = reinterpret_cast<uint8_t*>(input_.data());
      packed_bytes_ += state_.avail_in;
    }
    const bool starved = state_.avail_in == 0;
    if (state_.block_state == ISAL_BLOCK_FINISH) {
      // Tape archives pad with zeros; anything else must be another member.
      if (starved || *state_.next_in == 0) return End("");
      isal_inflate_reset(&state_);
      state_.crc_flag = ISAL_GZIP;
    }
    const uint32_t room = state_.avail_out;
    const int result = isal_inflate(&state_);
    if (result == ISAL_INCORRECT_CHECKSUM) return End("its gzip checksum is wrong");
    if (result != ISAL_DECOMP_OK) return End("its gzip data is corrupt");
    if (starved && state_.avail_out == room && state_.block_state != ISAL_BLOCK_FINISH) {
      return End("its gzip data is cut short");
    }
    return absl::OkStatus();
  }

  absl::Status End(std::string damage) {
    ended_ = true;
    damage_ = std::move(damage);
    return absl::OkStatus();
  }

  std::unique_ptr<ByteStream> packed_;
  std::string input_ = std::string(64 << 10, '\0');
  inflate_state state_{};
  uint64_t packed_bytes_ = 0;
  uint64_t inflated_ = 0;
  bool ended_ = false;
  std::string damage_;
};

class Utf16Stream : public ByteStream {
 public:
  Utf16Stream(std::unique_ptr<ByteStream> units, bool big_endian)
      : units_(std::move(units)), big_endian_(big_endian) {}

  absl::StatusOr<size_t> Read(std::span<char> out) override {
    while (position_ == decoded_.size()) {
      ASSIGN_OR_RETURN(const std::string bytes, ReadUpTo(*units_, 64 << 10));
      if (bytes.empty()) return 0;
      Decode(bytes);
    }
    const size_t size = decoded_.copy(out.data(), out.size(), position_);
    position_ += size;
    return size;
  }
  std::string damage() const override { return units_->damage(); }

 private:
  void Decode(std::string_view bytes) {
    decoded_.clear();
    position_ = 0;
    for (size_t i = 0; i + 1 < bytes.size(); i += 2) {
      const auto high = static_cast<uint8_t>(bytes[big_endian_ ? i : i + 1]);
      const auto low = static_cast<uint8_t>(bytes[big_endian_ ? i + 1 : i]);
      const char32_t unit = high << 8 | low;
      const char32_t lead = std::exchange(lead_surrogate_, 0);
      if (unit >= 0xd800 && unit < 0xdc00) {
        lead_surrogate_ = unit;
      } else if (unit >= 0xdc00 && unit < 0xe000) {
        AppendUtf8(lead != 0 ? 0x10000 + ((lead & 0x3ff) << 10) + (unit & 0x3ff) : 0xfffd,
                   decoded_);
      } else {
        AppendUtf8(unit, decoded_);
      }
    }
  }

  std::unique_ptr<ByteStream> units_;
  bool big_endian_;
  std::string decoded_;
  size_t position_ = 0;
  char32_t lead_surrogate_ = 0;
};

std::unique_ptr<ByteStream> ChooseInflater(std::string head, std::unique_ptr<ByteStream> rest) {
  const bool gzip = head.starts_with("\x1f\x8b");
  auto whole = std::make_unique<PrefixedStream>(std::move(head), std::move(rest));
  if (gzip) return std::make_unique<GzipStream>(std::move(whole));
  return whole;
}

std::unique_ptr<ByteStream> ChooseDecoder(std::string head, std::unique_ptr<ByteStream> rest) {
  const bool marked = head.starts_with("\xff\xfe") || head.starts_with("\xfe\xff");
  const auto zeros_at = [&](size_t i) {
    return head.size() == 4 && head[i] == 0 && head[i + 2] == 0 && head[1 - i] != 0;
  };
  const bool big_endian = head.starts_with("\xfe\xff") || zeros_at(0);
  const bool utf16 = marked || big_endian || zeros_at(1);
  head.erase(0, marked ? 2 : head.starts_with("\xef\xbb\xbf") ? 3 : 0);
  auto whole = std::make_unique<PrefixedStream>(std::move(head), std::move(rest));
  if (utf16) return std::make_unique<Utf16Stream>(std::move(whole), big_endian);
  return whole;
}

}  // namespace

absl::StatusOr<std::unique_ptr<ByteStream>> OpenFileStream(const std::string& path,
                                                           Progress* progress) {
  ASSIGN_OR_RETURN(FileDescriptor file, FileDescriptor::Open(path, O_RDONLY));
  return std::make_unique<FileStream>(std::move(file), progress);
}

std::unique_ptr<ByteStream> StringStream(std::string bytes, size_t chunk) {
  return std::make_unique<PrefixedStream>(std::move(bytes), nullptr, chunk);
}

std::unique_ptr<ByteStream> Decompress(std::unique_ptr<ByteStream> stream) {
  return std::make_unique<SniffingStream>(std::move(stream), ChooseInflater);
}

std::unique_ptr<ByteStream> DecodeText(std::unique_ptr<ByteStream> stream) {
  return std::make_unique<SniffingStream>(std::move(stream), ChooseDecoder);
}

std::string DecodeText(std::string_view bytes) {
  // Reading from memory cannot fail, and UTF-8 takes at most three bytes for UTF-16's two.
  return *ReadUpTo(*DecodeText(StringStream(std::string(bytes))), bytes.size() * 2);
}

absl::StatusOr<size_t> ReadFully(ByteStream& stream, std::span<char> out) {
  size_t size = 0;
  while (size < out.size()) {
    ASSIGN_OR_RETURN(const size_t got, stream.Read(out.subspan(size)));
    if (got == 0) break;
    size += got;
  }
  return size;
}

absl::StatusOr<std::string> ReadUpTo(ByteStream& stream, size_t max_bytes) {
  std::string bytes;
  while (bytes.size() < max_bytes) {
    const size_t size = bytes.size();
    const size_t step = std::min(max_bytes - size, std::max<size_t>(size, 64 << 10));
    bytes.resize(size + step);
    ASSIGN_OR_RETURN(const size_t got, ReadFully(stream, {&bytes[size], step}));
    bytes.resize(size + got);
    if (got < step) break;
  }
  return bytes;
}

}  // namespace purlin
