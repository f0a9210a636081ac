#include "tests/fuzz/targets.h"

#include <simdjson.h>

#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <map>

#include "analysis/summary/fold_ranges.h"
#include "base/address.h"
#include "base/codec.h"
#include "base/digest.h"
#include "base/file_descriptor.h"
#include "base/random_id.h"
#include "base/strings.h"
#include "base/times.h"
#include "base/utf8.h"
#include "commands/computing_worker.h"
#include "commands/sql/sql_command.h"
#include "gateway/http/parameters.h"
#include "gateway/http/proxy_sign_in.h"
#include "gateway/saved_index.h"
#include "gpu/device.h"
#include "gpu/kernel_names.h"
#include "gpu/metrics/panel_yaml.h"
#include "ingest/agent/team_rules.h"
#include "ingest/capture/kineto_protocol.h"
#include "ingest/formats/unused_events.h"
#include "ingest/read_source.h"
#include "proto/names.h"
#include "report/json.h"
#include "report/markdown.h"
#include "report/terminal.h"
#include "shard/shard.h"
#include "shard/shard_writer.h"
#include "store/manifest.h"
#include "store/s3/settings.h"
#include "store/s3/xml.h"

namespace purlin {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxFileBytes = 1 << 20;
constexpr size_t kWord = sizeof(uint32_t);

void Require(bool holds, std::string_view what) {
  if (holds) return;
  std::cerr << "fuzz: " << what << '\n';
  std::abort();
}

void WriteFile(const fs::path& path, std::string_view bytes) {
  fs::create_directories(path.parent_path());
  std::ofstream file(path, std::ios::binary);
  Require(static_cast<bool>(file << bytes << std::flush), "cannot write " + path.string());
}

absl::StatusOr<std::string> BytesOf(const ByteSource& source) {
  std::string bytes(source.size(), '\0');
  RETURN_IF_ERROR(source.Read(0, bytes));
  return bytes;
}

std::string Word(uint32_t word) { return {reinterpret_cast<const char*>(&word), kWord}; }

uint32_t WordAt(std::string_view bytes, size_t offset) {
  uint32_t word = 0;
  std::memcpy(&word, &bytes[offset], kWord);
  return word;
}

absl::Status RunAndRender(std::string_view command, const Workload& workload, const Flags& flags) {
  ASSIGN_OR_RETURN(const Report report, RunAnalysis(command, workload, flags));
  const Output::Sink check = [](std::string_view text) {
    Require(IsValidUtf8(text), "the output is not UTF-8");
    Require(!Contains(text, "\x1b") && !Contains(text, "\u009b"),
            "the output holds an escape code");
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(RenderJson(report, check));
  RETURN_IF_ERROR(RenderMarkdown(report, {.shorten_name = ShortKernelName}, check));
  return RenderText(report, {.width = 100, .shorten_name = ShortKernelName}, check);
}

// Each line of `commands` is such as "analyze block=0 histogram". OK if all succeed.
absl::Status RunCommands(std::string_view commands, const Workload& workload) {
  absl::Status status;
  for (const std::string_view line : Split(Trim(commands), '\n')) {
    const std::vector<std::string_view> words = SplitWords(line);
    Flags flags;
    for (const std::string_view word : std::span(words).subspan(1)) {
      const std::vector<std::string_view> parts = Split(word, '=');
      flags.Add(parts[0], {parts.begin() + 1, parts.end()});
    }
    status.Update(RunAndRender(words[0], workload, flags));
  }
  return status;
}

// A copy of a target's job, so that several fuzzers can share the target.
class JobTarget {
 public:
  JobTarget(const fs::path& job, std::string file, std::string commands)
      : copy_(fs::temp_directory_path() / ("purlin-fuzz-" + RandomId())),
        file_(std::move(file)),
        commands_(std::move(commands)) {
    fs::copy(job, copy_, fs::copy_options::recursive);
  }
  JobTarget(const JobTarget&) = delete;
  ~JobTarget() { fs::remove_all(copy_); }

  absl::Status Run(std::string_view input) {
    WriteFile(copy_ / file_, input);
    ASSIGN_OR_RETURN(const LocalWorkload local, ReadSource(Source::Parse(copy_.string())));
    // A job goes on without a file that it cannot read.
    absl::Status read = InvalidArgument("%s was passed over", file_);
    std::string contents;
    for (const RankShards& rank : local.workload.jobs.front().ranks) {
      for (const ShardRef& ref : rank.shards) {
        ASSIGN_OR_RETURN(const auto source, ref.open());
        ASSIGN_OR_RETURN(const auto shard, Shard::Open(source));
        if (shard->info().format() == "unreadable") continue;
        if (ref.path == file_ || IsReadWith(ref.path)) read = absl::OkStatus();
        ASSIGN_OR_RETURN(const std::string bytes, BytesOf(*source));
        StrAppend(&contents, rank.rank, ":", bytes);
      }
    }
    // Analysing takes far longer than reading, and many inputs give the same shards.
    const auto [answer, is_new] = answers_.try_emplace(Digest(contents));
    if (is_new) answer->second = RunCommands(commands_, local.workload);
    RETURN_IF_ERROR(answer->second);
    return read;
  }

 private:
  // The dispatches and symbols of rocprof-compute's native layout go into the counters' shard.
  bool IsReadWith(std::string_view shard) const {
    constexpr std::string_view kCounters = "counters_";
    return shard.starts_with(kCounters) && file_.ends_with(shard.substr(kCounters.size()));
  }

  fs::path copy_;
  std::string file_;
  std::string commands_;
  std::map<std::string, absl::Status> answers_;  // by the shards' digest
};

absl::Status FuzzShard(std::string_view input) {
  const std::shared_ptr<const ByteSource> bytes = BytesInMemory(std::string(input));
  ASSIGN_OR_RETURN(const auto shard, Shard::Open(bytes));
  RETURN_IF_ERROR(shard->Verify());
  const Workload workload = {
      .jobs = {{.ranks = {{.shards = {{.path = "shard", .open = [bytes] { return bytes; }}}}}}}};
  // Not every shard can answer these.
  RunCommands(
      "analyze block=0 block=21 histogram\nanalyze list-torch-operators\n"
      "roofline arch=MI300X dump\nreport\n",
      workload)
      .IgnoreError();
  return absl::OkStatus();
}

// Checksums and compression stop nearly every change to a shard. An open one is the size of its
// footer, the plain footer, and all that comes before it; this closes it again.
absl::Status FuzzOpenShard(std::string_view input) {
  if (input.size() < kWord || WordAt(input, 0) > input.size() - kWord) return DataLoss("no footer");
  const std::string footer(input.substr(kWord, WordAt(input, 0)));
  std::string bytes(input.substr(kWord + footer.size()));
  pb::ShardFooter index;
  if (!index.ParseFromString(footer)) return DataLoss("no index");
  for (const pb::ShardTableIndex& table : index.tables()) {
    int chunk = 0;
    for (uint64_t offset : table.group_offsets()) {
      for (int i = 0; i < table.column_names_size() && chunk < table.chunk_sizes_size(); ++i) {
        const size_t size = table.chunk_sizes(chunk++);
        if (size < kWord || offset > bytes.size() || size > bytes.size() - offset) break;
        const uint64_t sum = Checksum(std::string_view(bytes).substr(offset, size - kWord));
        offset += size;
        bytes.replace(offset - kWord, kWord, Word(static_cast<uint32_t>(sum)));
      }
    }
  }
  std::string packed;
  AppendPacked(footer, packed);
  return FuzzShard(StrCat(bytes, packed, Word(packed.size()), kShardMagic));
}

absl::StatusOr<std::string> Opened(std::string_view shard) {
  const size_t size_at = shard.size() - kShardMagic.size() - kWord;
  const size_t packed = WordAt(shard, size_at);
  ASSIGN_OR_RETURN(const std::string footer,
                   Unpack(shard.substr(size_at - packed, packed), kMaxFileBytes));
  return StrCat(Word(footer.size()), footer, shard.substr(0, size_at - packed));
}

absl::Status FuzzFormula(std::string_view input) {
  ASSIGN_OR_RETURN(const Formula formula, ParseFormula(input));
  const std::string text = formula.ToString();
  // Brackets may take the printed form past a limit.
  if (const absl::StatusOr<Formula> again = ParseFormula(text); again.ok()) {
    Require(again->Columns() == formula.Columns(), "printing changed the formula: " + text);
  }
  return absl::OkStatus();
}

absl::Status FuzzPanel(std::string_view input) {
  static const MetricOptions options = {.arch = "gfx908", .l2_channels = 2};
  static const MetricCatalogue built_in = *BuiltInMetrics(options)->Select({"2.1"});
  MetricCatalogue catalogue = built_in;
  return AddPanels({{"4000_site.yaml", std::string(input)}}, options, {}, catalogue).status();
}

absl::Status FuzzShapes(std::string_view input) {
  Flags flags;
  flags.AddFile("shapes", {"shapes.csv", std::string(input)}).Add("gpu_arch_platform", {"MI300X"});
  return RunAndRender("simulate", {}, flags);
}

absl::Status FuzzGpuFile(std::string_view input) {
  Flags flags;
  flags.AddFile("gpu_arch_json_path", {"gpu.json", std::string(input)});
  flags.Add("M", {"512"}).Add("N", {"512"}).Add("K", {"512"});
  return RunAndRender("simulate", {}, flags);
}

absl::Status FuzzKernelName(std::string_view input) {
  constexpr size_t kWidth = 30;
  const std::string name = ToValidUtf8(input);
  WorkOfKernel(name);
  for (const std::string& fitted : FitKernelNames(std::array{name, name + "x"}, kWidth)) {
    Require(IsValidUtf8(fitted) && DisplayWidth(fitted) <= kWidth, "a name does not fit");
  }
  return absl::OkStatus();
}

// The lines of .purlin-env, a NUL, and a pod's labels.
absl::Status FuzzCaptureOrigin(std::string_view input) {
  const std::vector<std::string_view> files = Split(input, '\0');
  const Capture capture = {.name = "capture",
                           .description = std::string(files.front()),
                           .pod_labels = std::string(files.size() > 1 ? files.back() : ""),
                           .ended = 1'000'000};
  ASSIGN_OR_RETURN(const Origin origin, OriginOf(capture));
  Require(IsValidUtf8(origin.job) && IsValidUtf8(origin.series), "a name is not UTF-8");
  return absl::OkStatus();
}

absl::Status FuzzKinetoMessage(std::string_view input) {
  return ParseKinetoMessage(input).status();
}

absl::Status FuzzUnusedEvent(std::string_view input) {
  const size_t length = LengthOfUnusedEvent(input);
  if (length == 0) return InvalidArgument("it goes to the parser");
  simdjson::dom::parser parser;
  const std::string event(input.substr(0, length));
  Require(parser.parse(event).error() == simdjson::SUCCESS, "a damaged event was passed over");
  return absl::OkStatus();
}

// The value of a setting, given to every parser of one. OK if any accepts it.
absl::Status FuzzSetting(std::string_view input) {
  const absl::StatusOr<int64_t> moment = ParseMomentOrAge(input);
  if (moment.ok()) FormatMoment(*moment);
  const std::array accepted = {moment.ok(), Address::Parse(input).ok(), ParseLabel(input).ok(),
                               TeamRule::Parse(input).ok()};
  return std::ranges::count(accepted, true) > 0 ? absl::OkStatus() : InvalidArgument("no setting");
}

// The body of a reply, given to every parser of one.
absl::Status FuzzS3Reply(std::string_view input) {
  const std::string code = ParseS3ErrorCode(input);
  Require(IsValidUtf8(code) && SplitWords(code).size() <= 1, "an error code is not a word");
  const absl::StatusOr<S3Listing> listing = ParseS3Listing(input);
  if (listing.ok()) S3DeleteDocument("", listing->keys);
  const bool accepted = !code.empty() || listing.ok() || ParseS3UploadId(input).ok();
  return accepted ? absl::OkStatus() : InvalidArgument("no reply");
}

// A file of keys, a bucket's URL or an endpoint.
absl::Status FuzzS3Setting(std::string_view input) {
  const std::array accepted = {S3Keys::Parse(input).ok(), S3Location::Parse(input).ok(),
                               S3Endpoint::Parse(input).ok()};
  return std::ranges::count(accepted, true) > 0 ? absl::OkStatus() : InvalidArgument("no setting");
}

// A rule for a group, and then a line each of the headers that a proxy sends.
absl::Status FuzzProxyHeaders(std::string_view input) {
  std::vector<std::string_view> lines = Split(input, '\n');
  lines.resize(6);
  ProxyOptions proxy = {.secret = "secret"};
  ASSIGN_OR_RETURN(proxy.rules.emplace_back(), GroupRule::Parse(lines[0]));
  const HttpRequest request = {.method = lines[5].empty() ? "GET" : "POST",
                               .headers = {{"purlin-proxy-secret", std::string(lines[1])},
                                           {"authorization", std::string(lines[2])},
                                           {"x-forwarded-user", std::string(lines[3])},
                                           {"x-forwarded-groups", std::string(lines[4])},
                                           {"purlin-page", "1"},
                                           {"sec-fetch-site", std::string(lines[5])}}};
  ASSIGN_OR_RETURN(const Credentials credentials, CredentialsOf(request, proxy));
  Require(IsValidUtf8(credentials.user), "a user's name is not UTF-8");
  Require(
      credentials.user.empty() || lines[1] == "secret" || ContainsIgnoringCase(lines[2], "basic"),
      "a user was believed without the secret");
  for (const auto& [team, role] : credentials.roles)
    Require(CheckTeam(team).ok() && role == proxy.rules[0].role, "a role was not the rule's");
  return absl::OkStatus();
}

absl::Status FuzzSavedIndex(std::string_view input) {
  NamePool names;
  const absl::Status status = DecodeIndexEntries("", input, names).status();
  Require(names.size() == 0, "a name outlived its entries");
  return status;
}

absl::Status FuzzEncodedValue(std::string_view input) {
  using Choice = std::variant<bool, std::optional<std::string>, std::shared_ptr<const pb::Skip>>;
  using Value = std::map<std::string, std::pair<std::vector<double>, std::vector<Choice>>>;
  ASSIGN_OR_RETURN(const Value value, DecodeValue<Value>(input));
  Require(DecodeValue<Value>(EncodeValue(value)).ok(), "an encoded value cannot be decoded");
  return absl::OkStatus();
}

absl::Status FuzzManifest(std::string_view input) {
  ASSIGN_OR_RETURN(const Manifest manifest, Manifest::Parse(std::string(input)));
  pb::Manifest whole;
  Require(whole.ParseFromString(manifest.bytes()) && whole.shards_size() == manifest.size(),
          "a manifest reads otherwise as one message");
  std::vector<int> ranks;
  ranks.reserve(manifest.size());
  for (const pb::ShardRecord& shard : manifest) ranks.push_back(shard.source().rank());
  if (ranks.empty() || !std::ranges::is_sorted(ranks)) return absl::OkStatus();
  const int rank = ranks[ranks.size() / 2];
  const absl::StatusOr<Manifest> part = ManifestByRank(manifest).OfRanks(rank, int64_t{rank} + 1);
  Require(part.ok() && part->size() == std::ranges::count(ranks, rank), "a rank has other shards");
  return absl::OkStatus();
}

// What a partial summary holds (worker/partial_file.h). Checksums guard what is done with it, so it
// is only decoded.
using PartialContents = std::pair<std::vector<RankTies>, RangeSummary>;

absl::Status FuzzPartial(std::string_view input) {
  ASSIGN_OR_RETURN(const PartialContents contents, DecodeValue<PartialContents>(input));
  Require(DecodeValue<PartialContents>(EncodeValue(contents)).ok(), "a partial cannot be decoded");
  return absl::OkStatus();
}

struct PartialInMemory : RangeSink {
  absl::Status AddRank(RankTies ties) override {
    contents.first.push_back(std::move(ties));
    return absl::OkStatus();
  }
  absl::Status AddRange(const RangeSummary& range) override {
    contents.second = range;
    return absl::OkStatus();
  }

  PartialContents contents;
};

absl::Status WritePartialSeed(const fs::path& job, const fs::path& seed) {
  ASSIGN_OR_RETURN(const LocalWorkload local, ReadSource(Source::Parse(job.string())));
  const JobShards& shards = local.workload.jobs.front();
  PartialInMemory partial;
  RETURN_IF_ERROR(
      FoldRanges(OutlineOf(shards), shards.ranks, /*diagnoses=*/true, partial).status());
  WriteFile(seed, EncodeValue(partial.contents));
  return absl::OkStatus();
}

// COMMAND?PARAMETERS, as after /api/v1/. Every source is `workload`.
absl::Status FuzzRequest(std::string_view input, const Workload& workload) {
  const size_t mark = input.find('?');
  if (mark == std::string_view::npos) return InvalidArgument("no parameters");
  ASSIGN_OR_RETURN(const Parameters parameters, DecodeParameters(input.substr(mark + 1)));
  ASSIGN_OR_RETURN(Query query, QueryOf(input.substr(0, mark), parameters));
  RETURN_IF_ERROR(ApplySqlLimits({Milliseconds(500), 10'000, 32}, query));
  if (query.sources.empty()) return RunAndRender(query.command, {}, query.flags);
  return RunAndRender(query.command, workload, query.ForSource(0).flags);
}

}  // namespace

absl::StatusOr<FuzzTarget> OpenFuzzTarget(const std::string& folder) {
  static const std::map<std::string, FuzzTarget> parsers = {{"formula", FuzzFormula},
                                                            {"encoded_value", FuzzEncodedValue},
                                                            {"gpu_file", FuzzGpuFile},
                                                            {"kernel_name", FuzzKernelName},
                                                            {"kineto_message", FuzzKinetoMessage},
                                                            {"manifest", FuzzManifest},
                                                            {"open_shard", FuzzOpenShard},
                                                            {"partial", FuzzPartial},
                                                            {"panel", FuzzPanel},
                                                            {"proxy_headers", FuzzProxyHeaders},
                                                            {"s3_reply", FuzzS3Reply},
                                                            {"saved_index", FuzzSavedIndex},
                                                            {"s3_setting", FuzzS3Setting},
                                                            {"unused_event", FuzzUnusedEvent},
                                                            {"shapes", FuzzShapes},
                                                            {"shard", FuzzShard},
                                                            {"capture_origin", FuzzCaptureOrigin},
                                                            {"setting", FuzzSetting}};
  if (const auto parser = parsers.find(fs::path(folder).filename()); parser != parsers.end()) {
    return parser->second;
  }
  if (!fs::exists(folder + "/file")) {
    ASSIGN_OR_RETURN(LocalWorkload local, ReadSource(Source::Parse(folder + "/job")));
    return [job = std::make_shared<LocalWorkload>(std::move(local))](std::string_view input) {
      return FuzzRequest(input, job->workload);
    };
  }
  ASSIGN_OR_RETURN(std::string file, ReadWholeFile(folder + "/file", kMaxFileBytes));
  ASSIGN_OR_RETURN(std::string commands, ReadWholeFile(folder + "/commands", kMaxFileBytes));
  auto job = std::make_shared<JobTarget>(folder + "/job", std::move(file), std::move(commands));
  return [job](std::string_view input) { return job->Run(input); };
}

absl::Status WriteShardSeeds(const std::string& root) {
  std::vector<fs::path> jobs;
  for (const fs::directory_entry& target : fs::directory_iterator(root)) {
    if (fs::exists(target.path() / "job")) jobs.push_back(target.path() / "job");
  }
  for (const fs::path& job : jobs) {
    ASSIGN_OR_RETURN(const LocalWorkload local, ReadSource(Source::Parse(job.string())));
    for (const ShardRef& ref : local.workload.jobs.front().ranks.front().shards) {
      ASSIGN_OR_RETURN(const auto source, ref.open());
      ASSIGN_OR_RETURN(const std::string bytes, BytesOf(*source));
      ASSIGN_OR_RETURN(const std::string opened, Opened(bytes));
      WriteFile(fs::path(root) / "shard/seeds" / Digest(bytes), bytes);
      WriteFile(fs::path(root) / "open_shard/seeds" / Digest(bytes), opened);
    }
  }
  return WritePartialSeed(fs::path(root) / "replay/job", fs::path(root) / "partial/seeds/0");
}

}  // namespace purlin
