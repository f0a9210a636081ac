#include "base/byte_stream.h"

#include <fcntl.h>
#include <isa-l/igzip_lib.h>

#include <algorithm>
#include <utility>

#include "base/file_descriptor.h"
#include "base/inflation_limit.h"
#include "base/text_decoder.h"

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
  using Choose = absl::StatusOr<std::unique_ptr<ByteStream>> (*)(std::string,
                                                                 std::unique_ptr<ByteStream>);
  SniffingStream(std::unique_ptr<ByteStream> stream, Choose choose)
      : stream_(std::move(stream)), choose_(choose) {}

  absl::StatusOr<size_t> Read(std::span<char> out) override {
    if (choose_ != nullptr) {
      ASSIGN_OR_RETURN(std::string head, ReadUpTo(*stream_, 4));
      auto rest = std::exchange(stream_, StringStream(""));
      ASSIGN_OR_RETURN(stream_, std::exchange(choose_, nullptr)(std::move(head), std::move(rest)));
    }
    return stream_->Read(out);
  }
  std::string damage() const override { return stream_->damage(); }
  bool has_escaped() const override { return stream_->has_escaped(); }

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

class DecodingStream : public ByteStream {
 public:
  DecodingStream(std::unique_ptr<ByteStream> encoded, const char* encoding)
      : encoded_(std::move(encoded)), decoder_(encoding) {}

  absl::StatusOr<size_t> Read(std::span<char> out) override {
    for (bool ended = false; position_ == decoded_.size() && !ended; position_ = 0) {
      ASSIGN_OR_RETURN(const std::string bytes, ReadUpTo(*encoded_, 64 << 10));
      ended = bytes.empty();
      decoded_ = decoder_.Decode(bytes, ended);
    }
    const size_t size = decoded_.copy(out.data(), out.size(), position_);
    position_ += size;
    return size;
  }
  std::string damage() const override { return encoded_->damage(); }
  bool has_escaped() const override { return decoder_.has_escaped(); }

 private:
  std::unique_ptr<ByteStream> encoded_;
  TextDecoder decoder_;
  std::string decoded_;
  size_t position_ = 0;
};

absl::StatusOr<std::unique_ptr<ByteStream>> ChooseInflater(std::string head,
                                                           std::unique_ptr<ByteStream> rest) {
  const bool gzip = head.starts_with("\x1f\x8b");
  auto whole = std::make_unique<PrefixedStream>(std::move(head), std::move(rest));
  if (gzip) return std::make_unique<GzipStream>(std::move(whole));
  return whole;
}

absl::StatusOr<std::unique_ptr<ByteStream>> ChooseDecoder(std::string head,
                                                          std::unique_ptr<ByteStream> rest) {
  int32_t mark_bytes = 0;
  UErrorCode error = U_ZERO_ERROR;
  const char* encoding = ucnv_detectUnicodeSignature(head.data(), static_cast<int32_t>(head.size()),
                                                     &mark_bytes, &error);
  if (encoding == nullptr && head.size() == 4 && (head[0] == 0) == (head[2] == 0) &&
      (head[1] == 0) == (head[3] == 0) && (head[0] == 0) != (head[1] == 0)) {
    return InvalidArgument("it seems to be UTF-16 without a byte-order mark; save it as UTF-8");
  }
  auto text = std::make_unique<PrefixedStream>(head.substr(mark_bytes), std::move(rest));
  if (encoding == nullptr || std::string_view(encoding) == "UTF-8") return text;
  return std::make_unique<DecodingStream>(std::move(text), encoding);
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

absl::StatusOr<std::string> DecodeText(std::string_view bytes) {
  return ReadUpTo(*DecodeText(StringStream(std::string(bytes))), std::string::npos);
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
