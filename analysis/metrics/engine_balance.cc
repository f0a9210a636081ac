#include "analysis/metrics/engine_balance.h"

#include <algorithm>
#include <cmath>

#include "analysis/merge/counter_block.h"
#include "analysis/merge/spread_scan.h"

namespace purlin {
namespace {

using ValuesByPlace = std::map<HardwarePlace, double>;

struct RatioSums {
  void Add(double over, double under) {
    numerator += over;
    denominator += under;
  }
  void Merge(const RatioSums& other) { Add(other.numerator, other.denominator); }
  double Value() const { return denominator > 0 ? numerator / denominator : kNullDouble; }

  double numerator = 0;
  double denominator = 0;
};

struct WaveSums {
  void Merge(const WaveSums& other) {
    waves.Merge(other.waves);
    life.Merge(other.life);
    occupancy.Merge(other.occupancy);
    for (const auto& [bin, count] : other.waves_by_life) waves_by_life[bin] += count;
  }

  RatioSums waves;      // over launches
  RatioSums life;       // cycles over waves
  RatioSums occupancy;  // cycles of waves over those of launches
  std::map<int, double> waves_by_life;
};

struct BalanceSums {
  void Add(const ValuesByPlace& loads) {
    const auto most = std::ranges::max_element(loads, {}, &ValuesByPlace::value_type::second);
    if (most == loads.end() || most->second <= 0) return;
    double total = 0;
    double unused = 0;
    int as_busy = 0;
    for (const auto& [place, load] : loads) {
      total += load;
      unused += load == 0 ? 1 : 0;
      as_busy += load == most->second ? 1 : 0;
    }
    const auto engines = static_cast<double>(loads.size());
    ++launches;
    busiest.Add(most->second, total / engines);
    idle.Add(unused, engines);
    if (as_busy == 1) ++times_busiest[most->first];
  }

  void Merge(const BalanceSums& other) {
    launches += other.launches;
    busiest.Merge(other.busiest);
    idle.Merge(other.idle);
    for (const auto& [place, times] : other.times_busiest) times_busiest[place] += times;
  }

  int64_t launches = 0;
  RatioSums busiest;
  RatioSums idle;
  std::map<HardwarePlace, int64_t> times_busiest;
};

// The cycles of each launch, NaN where they were not counted.
absl::StatusOr<std::vector<double>> CyclesOfLaunches(const Rank& rank, double xcds) {
  std::vector<double> cycles(rank.launches.size(), kNullDouble);
  const std::optional<uint32_t> counter = rank.counters.Find("GRBM_GUI_ACTIVE");
  if (!counter) return cycles;
  for (const std::vector<uint32_t>& batch : LaunchBatches(rank)) {
    RETURN_IF_ERROR(CounterBlock(rank, batch).Read(*counter, std::span(cycles).subspan(batch[0])));
  }
  for (double& each : cycles) each /= xcds;
  return cycles;
}

// One launch in one pass.
struct LaunchInPass {
  // Null unless this pass has the counter for each engine.
  const CounterInstances* Find(std::string_view counter) const {
    const auto found = std::ranges::find(counters, counter, &CounterInstances::counter);
    return found != counters.end() && found->layout.engines > 0 ? &*found : nullptr;
  }

  // A counter that two passes have counts once, from the pass that its sum comes from.
  bool Supplies(std::string_view counter) const {
    const std::optional<uint32_t> id = rank.counters.Find(counter);
    if (!id) return false;
    for (const CounterColumn& column : rank.counter_columns[*id]) {
      if (rank.passes[column.pass].rows[launch] != kNoRow) return column.pass == pass;
    }
    return false;
  }

  const Rank& rank;
  uint32_t pass;
  size_t launch;
  double cycles;
  std::span<const CounterInstances> counters;
};

enum class WaveLevel : uint8_t { kEngine, kProcessor };

ValuesByPlace SumByPlace(const CounterInstances* counter, WaveLevel level, double factor = 1) {
  ValuesByPlace sums;
  if (counter == nullptr) return sums;
  if (level == WaveLevel::kProcessor && counter->layout.processors == 0) return sums;
  for (size_t i = 0; i < counter->values.size(); ++i) {
    HardwarePlace place = counter->layout.PlaceOf(i);
    place.instance = -1;
    if (level == WaveLevel::kEngine) place.array = place.processor = -1;
    sums[place] += factor * counter->values[i];
  }
  return sums;
}

std::vector<WaveLoad> LoadsOf(const std::map<HardwarePlace, WaveSums>& places) {
  std::vector<WaveLoad> loads;
  loads.reserve(places.size());
  for (const auto& [place, sums] : places) {
    loads.push_back(
        {place, sums.waves.Value(), sums.life.Value(), sums.occupancy.Value(), sums.waves_by_life});
  }
  return loads;
}

// Adds each value of `more` to its namesake in `all`.
template <typename Key, typename Sums>
void MergeByKey(const std::map<Key, Sums>& more, std::map<Key, Sums>& all) {
  for (const auto& [key, sums] : more) all[key].Merge(sums);
}

struct KernelBalanceSums {
  void Merge(const KernelBalanceSums& other) {
    by_time.Merge(other.by_time);
    by_waves.Merge(other.by_waves);
  }

  BalanceSums by_time;
  BalanceSums by_waves;
};

struct EngineSums {
  void Merge(const EngineSums& other) {
    chosen_launches += other.chosen_launches;
    measured_launches += other.measured_launches;
    MergeByKey(other.engines, engines);
    MergeByKey(other.processors, processors);
    MergeByKey(other.kernels, kernels);
    for (const auto& [counter, places] : other.instances) MergeByKey(places, instances[counter]);
  }

  EngineBalance Finish() const {
    EngineBalance result;
    result.chosen_launches = chosen_launches;
    result.measured_launches = measured_launches;
    result.engines = LoadsOf(engines);
    result.processors = LoadsOf(processors);
    for (const auto& [kernel, both] : kernels) {
      const bool by_time = both.by_time.launches > 0;
      const BalanceSums& sums = by_time ? both.by_time : both.by_waves;
      if (sums.launches == 0) continue;
      KernelBalance& balance = result.kernels.emplace_back(KernelBalance{
          kernel, sums.launches, by_time, sums.busiest.Value(), 100 * sums.idle.Value()});
      for (const auto& [place, times] : sums.times_busiest) {
        if (2 * times > sums.launches) balance.busiest = place;
      }
    }
    for (const auto& [counter, places] : instances) {
      for (const auto& [place, sums] : places) {
        result.instances.push_back(
            {counter, place, static_cast<int64_t>(sums.denominator), sums.Value()});
      }
    }
    return result;
  }

  int64_t chosen_launches = 0;
  int64_t measured_launches = 0;
  std::map<HardwarePlace, WaveSums> engines;
  std::map<HardwarePlace, WaveSums> processors;
  std::map<size_t, KernelBalanceSums> kernels;
  std::map<std::string, std::map<HardwarePlace, RatioSums>> instances;
};

struct EngineScan {
  static constexpr std::string_view kName = "engines";
  using Part = EngineSums;

  absl::StatusOr<Part> Reduce(const ScanPiece& piece, JoinedRanks ranks) const;

  LaunchNumbering numbering;
  std::vector<int32_t> kernel_of_shape;
  bool with_instances = false;
  double xcds = 1;
  double cycles_per_count = 1;
};

class EngineFolder {
 public:
  EngineFolder(const EngineScan& scan, EngineSums& sums) : scan_(scan), sums_(sums) {}

  absl::Status AddRank(const Rank& rank, const std::vector<int32_t>& shapes) {
    sums_.chosen_launches += std::ssize(shapes) - std::ranges::count(shapes, kLeftOut);
    ASSIGN_OR_RETURN(const std::vector<double> cycles, CyclesOfLaunches(rank, scan_.xcds));
    std::vector<bool> measured(shapes.size());
    for (uint32_t index = 0; index < rank.passes.size(); ++index) {
      const CounterPass& pass = rank.passes[index];
      std::vector<int32_t> launch_of_row(pass.table->rows(), kNoRow);
      for (size_t i = 0; i < shapes.size(); ++i) {
        if (shapes[i] == kLeftOut || pass.rows[i] == kNoRow) continue;
        launch_of_row[pass.rows[i]] = static_cast<int32_t>(i);
      }
      const auto add = [&](size_t row, std::span<const CounterInstances> counters) {
        if (row >= launch_of_row.size() || launch_of_row[row] == kNoRow) return;
        const auto i = static_cast<size_t>(launch_of_row[row]);
        const LaunchInPass launch = {rank, index, i, cycles[i], counters};
        if (AddLaunch(launch, scan_.kernel_of_shape[shapes[i]])) measured[i] = true;
      };
      RETURN_IF_ERROR(ForEachLaunchWithInstances(*rank.shards[pass.shard].shard, add));
    }
    sums_.measured_launches += std::ranges::count(measured, true);
    return absl::OkStatus();
  }

 private:
  static constexpr std::string_view kWaves = "SQ_WAVES";
  static constexpr std::string_view kWaveCycles = "SQ_WAVE_CYCLES";
  static constexpr std::string_view kResidentCycles = "SQ_LEVEL_WAVES_ACCUM";

  // Whether it had any of the waves' counters.
  bool AddLaunch(const LaunchInPass& launch, size_t kernel) {
    for (const CounterInstances& counter : launch.counters) {
      if (!scan_.with_instances || !launch.Supplies(counter.counter)) continue;
      auto& places = sums_.instances[std::string(counter.counter)];
      for (size_t i = 0; i < counter.values.size(); ++i) {
        places[counter.layout.PlaceOf(i)].Add(counter.values[i], 1);
      }
    }
    if (!launch.Find(kWaves) && !launch.Find(kWaveCycles) && !launch.Find(kResidentCycles)) {
      return false;
    }
    AddWaves(launch, WaveLevel::kEngine, sums_.engines);
    AddWaves(launch, WaveLevel::kProcessor, sums_.processors);
    KernelBalanceSums& sums = sums_.kernels[kernel];
    if (launch.Supplies(kWaves))
      sums.by_waves.Add(SumByPlace(launch.Find(kWaves), WaveLevel::kEngine));
    if (launch.Supplies(kWaveCycles)) {
      sums.by_time.Add(SumByPlace(launch.Find(kWaveCycles), WaveLevel::kEngine));
    }
    return true;
  }

  void AddWaves(const LaunchInPass& launch, WaveLevel level,
                std::map<HardwarePlace, WaveSums>& sums) const {
    const ValuesByPlace waves = SumByPlace(launch.Find(kWaves), level);
    if (launch.Supplies(kWaves)) {
      for (const auto& [place, count] : waves) sums[place].waves.Add(count, 1);
    }
    ValuesByPlace resident;
    if (launch.Supplies(kWaveCycles)) {
      resident = SumByPlace(launch.Find(kWaveCycles), level, scan_.cycles_per_count);
    }
    for (const auto& [place, cycles] : resident) {
      const auto count = waves.find(place);
      if (count == waves.end() || count->second <= 0) continue;
      sums[place].life.Add(cycles, count->second);
      sums[place].waves_by_life[std::ilogb(std::clamp(cycles / count->second, 1.0, 0x1p61))] +=
          count->second;
    }
    if (launch.rank.counters.Find(kResidentCycles)) {
      resident = SumByPlace(
          launch.Supplies(kResidentCycles) ? launch.Find(kResidentCycles) : nullptr, level);
    }
    for (const auto& [place, cycles] : resident) {
      if (launch.cycles > 0) sums[place].occupancy.Add(cycles, launch.cycles);
    }
  }

  const EngineScan& scan_;
  EngineSums& sums_;
};

absl::StatusOr<EngineSums> EngineScan::Reduce(const ScanPiece& piece, JoinedRanks ranks) const {
  EngineSums sums;
  EngineFolder folder(*this, sums);
  for (const Rank& rank : ranks)
    RETURN_IF_ERROR(folder.AddRank(rank, numbering.Of(*piece.job, rank)));
  return sums;
}

}  // namespace

absl::StatusOr<EngineBalance> MeasureEngineBalance(GroupLaunches& launches, bool with_instances) {
  if (!launches.group().has_instances) return EngineBalance();
  const GpuProfile& gpu = launches.group().gpu;
  const EngineScan scan = {.numbering = launches.source().numbering,
                           .kernel_of_shape = launches.kernel_of_shape(),
                           .with_instances = with_instances,
                           .xcds = std::max(gpu.Figure("num_xcd"), 1.0),
                           // CDNA counts the time of waves in units of four cycles.
                           .cycles_per_count = gpu.arch.starts_with("gfx9") ? 4.0 : 1.0};
  EngineSums all;
  const auto merge = [&](const ScanPiece&, const EngineSums& part) {
    all.Merge(part);
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(SpreadScan(launches.source().pieces, nullptr, scan, merge));
  return all.Finish();
}

}  // namespace purlin
