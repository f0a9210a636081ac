#include "analysis/replay/dependencies.h"

#include <algorithm>
#include <string>

#include "base/codec.h"

namespace purlin {
namespace {

template <typename Record>
std::span<char> BytesOfRecords(std::vector<Record>& records) {
  return {reinterpret_cast<char*>(records.data()), records.size() * sizeof(Record)};
}

}  // namespace

absl::StatusOr<Dependencies> Dependencies::CopyTo(const std::shared_ptr<ScratchBlob>& blob) const {
  Dependencies copy;
  copy.bytes_ = blob;
  copy.nodes_ = nodes_;
  copy.offsets_ = {blob->size()};
  std::string bytes;
  for (size_t i = 1; i < offsets_.size(); ++i) {
    bytes.resize(offsets_[i] - offsets_[i - 1]);
    RETURN_IF_ERROR(bytes_->Read(offsets_[i - 1], bytes));
    RETURN_IF_ERROR(blob->Append(bytes));
    copy.offsets_.push_back(blob->size());
  }
  return copy;
}

void Dependencies::Encode(Encoder& encoder) const {
  std::string bytes(offsets_.back() - offsets_.front(), '\0');
  // Without its bytes, it fails to decode.
  if (!bytes.empty() && !bytes_->Read(offsets_.front(), bytes).ok()) bytes.clear();
  encoder.Put(nodes_);
  encoder.Put(offsets_);
  encoder.Put(bytes);
}

void Dependencies::Decode(Decoder& decoder) {
  decoder.Get(nodes_);
  decoder.Get(offsets_);
  bytes_ = BytesInMemory(decoder.Take<std::string>());
  if (offsets_.empty() || offsets_.back() - offsets_.front() != bytes_->size()) {
    *this = {};
    return decoder.Fail();
  }
  const uint64_t first = offsets_.front();
  for (uint64_t& offset : offsets_) offset -= first;
}

uint32_t DependencyWriter::AddNode(ReplayNode node) {
  node.edges_end = block_.edges.size();
  block_.nodes.push_back(node);
  times_.push_back(node.time);
  if (block_.nodes.size() == Dependencies::kNodesInBlock) WriteBlock();
  return times_.size() - 1;
}

void DependencyWriter::WriteBlock() {
  for (const std::span<char> bytes : {BytesOfRecords(block_.nodes), BytesOfRecords(block_.edges)}) {
    if (status_.ok()) status_ = blob_->Append({bytes.data(), bytes.size()});
  }
  graph_.offsets_.push_back(blob_->size());
  block_.nodes.clear();
  block_.edges.clear();
}

absl::StatusOr<Dependencies> DependencyWriter::Finish() && {
  if (!block_.nodes.empty()) WriteBlock();
  RETURN_IF_ERROR(status_);
  RETURN_IF_ERROR(blob_->Seal());
  graph_.bytes_ = std::move(blob_);
  graph_.nodes_ = times_.size();
  return std::move(graph_);
}

absl::Status DependencyReader::BringToFront(size_t block) {
  constexpr size_t kMaxHeld = 4;
  auto found = std::ranges::find(held_, block, &decltype(held_)::value_type::first);
  if (found == held_.end()) {
    // A reader that goes from block to block needs no more than one.
    if (held_.size() < kMaxHeld && held_[0].first + 1 != block) held_.emplace_back();
    found = held_.end() - 1;
    found->first = SIZE_MAX;
    auto& [nodes, edges] = found->second;
    nodes.resize(
        std::min(Dependencies::kNodesInBlock, graph_.nodes_ - block * Dependencies::kNodesInBlock));
    const uint64_t offset = graph_.offsets_[block];
    RETURN_IF_ERROR(graph_.bytes_->Read(offset, BytesOfRecords(nodes)));
    edges.resize(nodes.back().edges_end);
    RETURN_IF_ERROR(
        graph_.bytes_->Read(offset + BytesOfRecords(nodes).size(), BytesOfRecords(edges)));
    found->first = block;
  }
  std::rotate(held_.begin(), found, found + 1);
  return absl::OkStatus();
}

}  // namespace purlin
