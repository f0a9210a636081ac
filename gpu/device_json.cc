#include "gpu/device_json.h"

#include <absl/strings/ascii.h>
#include <simdjson.h>

#include <algorithm>
#include <cmath>

#include "base/base_name.h"
#include "base/byte_stream.h"
#include "base/json_writer.h"
#include "base/numbers.h"
#include "base/strings.h"

namespace purlin {
namespace {

using Element = simdjson::dom::element;
using Object = simdjson::dom::object;

constexpr int kFileVersion = 1;
// Wide enough for any real GPU, and narrow enough that products of figures stay finite.
constexpr double kSmallestFigure = 1e-6;
constexpr double kLargestFigure = 1e12;

// 0 stands for "the GPU lacks this", as in TraceLens' files.
absl::StatusOr<double> FigureOf(std::string_view key, Element value) {
  double number = 0;
  if (value.get(number) != simdjson::SUCCESS) return InvalidArgument("\"%s\" is not a number", key);
  if (number != 0 && (number < kSmallestFigure || number > kLargestFigure)) {
    return InvalidArgument("\"%s\" is %g, which is out of range", key, number);
  }
  return number;
}

// Leaves `figure` alone if the key is absent or null.
absl::Status ReadPositive(Object object, std::string_view key, double& figure) {
  Element value;
  if (object.at_key_case_insensitive(key).get(value) != simdjson::SUCCESS || value.is_null())
    return absl::OkStatus();
  ASSIGN_OR_RETURN(figure, FigureOf(key, value));
  return figure > 0 ? absl::OkStatus() : InvalidArgument("\"%s\" must be positive", key);
}

std::string TextOf(Object object, std::string_view key, std::string_view fallback = "") {
  std::string_view text;
  return std::string(object.at_key_case_insensitive(key).get(text) == simdjson::SUCCESS ? text
                                                                                        : fallback);
}

absl::Status ForEachMember(Object object, std::string_view key,
                           const std::function<absl::Status(std::string_view, Element)>& visit) {
  Element value;
  if (object.at_key_case_insensitive(key).get(value) != simdjson::SUCCESS || value.is_null())
    return absl::OkStatus();
  Object members;
  if (value.get(members) != simdjson::SUCCESS) {
    return InvalidArgument("\"%s\" is not an object", key);
  }
  for (const auto member : members) {
    RETURN_IF_ERROR(WithContext(visit(member.key, member.value), key));
  }
  return absl::OkStatus();
}

// A new figure makes the inherited figure of the other kind stale if the two contradict each other.
void SetSustained(double figure, const std::string& origin, Rate& rate) {
  if (figure == rate.sustained && figure > 0) return;
  if (figure == 0 || figure > rate.peak) rate = {};
  rate.sustained = figure;
  rate.sustained_origin = figure > 0 ? origin : "";
}

void SetPeak(double figure, const std::string& origin, bool keep_sustained, Rate& rate) {
  if (figure == rate.peak) return;
  if (!keep_sustained) rate = {};
  rate.peak = figure;
  rate.peak_origin = figure > 0 ? origin : "";
}

absl::Status ReadRates(Object object, const std::string& origin, Device& device) {
  std::vector<const Rate*> stated;
  RETURN_IF_ERROR(ForEachMember(object, "max_achievable_tflops",
                                [&](std::string_view spec, Element value) -> absl::Status {
                                  ASSIGN_OR_RETURN(const double figure, FigureOf(spec, value));
                                  if (Rate* rate = RateNamed(spec, device)) {
                                    SetSustained(figure, origin, *rate);
                                    stated.push_back(rate);
                                  }
                                  return absl::OkStatus();
                                }));
  RETURN_IF_ERROR(ForEachMember(
      object, "peak_tflops", [&](std::string_view spec, Element value) -> absl::Status {
        ASSIGN_OR_RETURN(const double figure, FigureOf(spec, value));
        if (Rate* rate = RateNamed(spec, device)) {
          SetPeak(figure, origin, std::ranges::count(stated, rate) > 0, *rate);
        }
        return absl::OkStatus();
      }));

  double peak = device.bandwidth.peak;
  double sustained = 0;
  RETURN_IF_ERROR(ReadPositive(object, "mem_bw_gbps", peak));
  RETURN_IF_ERROR(ReadPositive(object, "sustained_mem_bw_gbps", sustained));
  SetPeak(peak, origin, false, device.bandwidth);
  if (sustained > 0) SetSustained(sustained, origin, device.bandwidth);
  return absl::OkStatus();
}

absl::Status ReadConstants(Object object, Device& device) {
  return ForEachMember(object, "simulator", [&](std::string_view kind, Element value) {
    Object members;
    if (value.get(members) != simdjson::SUCCESS) {
      return InvalidArgument("\"%s\" is not an object", kind);
    }
    NamedConstants& constants = device.simulator[std::string(kind)];
    // A calibration writes a spread. Its constants were fitted together, and mix with no others.
    if (members["spread"].error() == simdjson::SUCCESS) constants.clear();
    for (const auto member : members) {
      const absl::StatusOr<double> figure = FigureOf(member.key, member.value);
      if (!figure.ok()) return WithContext(figure.status(), kind);
      constants[std::string(member.key)] = *figure;
    }
    return absl::OkStatus();
  });
}

absl::Status ReadLinks(Object object, Device& device) {
  if (const std::string name = TextOf(object, "fabric"); !name.empty()) {
    ASSIGN_OR_RETURN(device.fabric, FindFabric(name));
  }
  if (const std::string name = TextOf(object, "network"); !name.empty()) {
    ASSIGN_OR_RETURN(device.network, ParseNetwork(name));
  }
  double gpus = device.fabric.gpus;
  RETURN_IF_ERROR(ReadPositive(object, "fabric_gbps", device.fabric.gbps));
  RETURN_IF_ERROR(ReadPositive(object, "fabric_gpus", gpus));
  if (device.fabric.name.empty() && (device.fabric.IsKnown() || gpus > 0)) {
    return InvalidArgument("\"fabric\" is missing; name the kind that is most like this one");
  }
  if (gpus != std::floor(gpus) || gpus == 1 || gpus > 1e6) {
    return InvalidArgument("a fabric cannot join %g GPUs", gpus);
  }
  device.fabric.gpus = static_cast<int>(gpus);
  return absl::OkStatus();
}

// Lays what `object` states over `device`.
absl::Status ReadFigures(Object object, const std::string& origin, Device& device) {
  device.vendor = TextOf(object, "vendor", device.vendor);
  device.relative = TextOf(object, "relative", device.relative);
  double units = device.compute_units;
  for (const auto& [key, figure] : {std::pair{"compute_units", &units},
                                    {"num_cus", &units},
                                    {"peak_clock_mhz", &device.clock_mhz},
                                    {"freq_mhz", &device.clock_mhz},
                                    {"memory_gb", &device.memory_gb},
                                    {"cache_mb", &device.cache_mb}}) {
    RETURN_IF_ERROR(ReadPositive(object, key, *figure));
  }
  // The bound keeps the count within an int.
  if (units != std::floor(units) || units > 1e6) {
    return InvalidArgument("%g is not a possible number of compute units", units);
  }
  device.compute_units = static_cast<int>(units);
  RETURN_IF_ERROR(ReadRates(object, origin, device));
  RETURN_IF_ERROR(ReadLinks(object, device));
  return ReadConstants(object, device);
}

absl::StatusOr<Object> ParseObject(simdjson::dom::parser& parser, std::string_view contents) {
  Element root;
  if (const simdjson::error_code error = parser.parse(contents.data(), contents.size()).get(root)) {
    return InvalidArgument("not valid JSON: %s", simdjson::error_message(error));
  }
  Object object;
  if (root.get(object) != simdjson::SUCCESS) return InvalidArgument("not a JSON object");
  return object;
}

// For a GPU that is not built in: a measured one of its vendor, with the nearest bandwidth.
const Device& NearestRelative(const Device& device) {
  const Device* nearest = &Devices().front();
  const auto distance = [&](const Device& other) {
    return std::tuple(other.vendor != device.vendor, !other.relative.empty(),
                      std::abs(std::log(other.bandwidth.peak / device.bandwidth.Nominal())));
  };
  for (const Device& other : Devices()) {
    if (distance(other) < distance(*nearest)) nearest = &other;
  }
  return *nearest;
}

// NVIDIA's names are one or two letters and a number: B200, GH200, L40S.
std::string VendorOfName(std::string_view name) {
  const std::string upper = Upper(name);
  const bool short_prefix = upper.find_first_of("0123456789") <= 2 && !upper.starts_with("MI");
  return short_prefix || Contains(upper, "NVIDIA") ? "NVIDIA" : "AMD";
}

absl::Status CompleteFromRelative(Device& device) {
  if (device.bandwidth.Nominal() == 0) return InvalidArgument("\"mem_bw_gbps\" is missing");
  const auto is_known = [](const Rate& rate) { return rate.Achievable() > 0; };
  if (std::ranges::none_of(device.matrix, is_known) &&
      std::ranges::none_of(device.vector, is_known)) {
    return InvalidArgument("\"max_achievable_tflops\" or \"peak_tflops\" is missing");
  }
  if (device.vendor.empty()) device.vendor = VendorOfName(device.name);
  if (device.relative.empty()) device.relative = NearestRelative(device).name;
  ASSIGN_OR_RETURN(const Device relative, FindDevice(device.relative));
  device.architecture = relative.architecture;
  if (device.compute_units == 0) device.compute_units = relative.compute_units;
  if (device.clock_mhz == 0) device.clock_mhz = relative.clock_mhz;
  if (device.cache_mb == 0) device.cache_mb = relative.cache_mb;
  return absl::OkStatus();
}

absl::StatusOr<Device> ParseUsersDevice(const std::string& file_name, std::string_view contents) {
  simdjson::dom::parser parser;
  ASSIGN_OR_RETURN(const Object object, ParseObject(parser, contents));
  double version = kFileVersion;
  RETURN_IF_ERROR(ReadPositive(object, "version", version));
  if (version != kFileVersion) {
    return InvalidArgument("version %g is not known; this purlin reads %d", version, kFileVersion);
  }
  std::string name(Trim(TextOf(object, "name")));
  if (name.empty()) name = file_name.substr(0, file_name.rfind('.'));
  absl::StatusOr<Device> known = FindDevice(name);
  Device device = known.ok() ? *known : Device{};
  if (!known.ok() || !EqualsIgnoringCase(name, known->name)) device.name = name;
  device.from_file = true;
  RETURN_IF_ERROR(ReadFigures(object, file_name, device));
  if (!known.ok()) RETURN_IF_ERROR(CompleteFromRelative(device));
  if (!device.relative.empty()) {
    RETURN_IF_ERROR(WithContext(FindDevice(device.relative).status(), "relative"));
  }
  return device;
}

using Figures = std::vector<std::pair<std::string, double>>;

// A member of the object that is `depth` levels deep.
JsonWriter& Member(JsonWriter& json, std::string_view key, int depth = 1) {
  return json.NewLine(2 * depth).Key(key);
}

void WriteObject(JsonWriter& json, std::string_view key, const Figures& figures, int depth) {
  Member(json, key, depth).StartObject();
  for (const auto& [name, figure] : figures) Member(json, name, depth + 1).Number(figure);
  json.NewLine(2 * depth).EndObject();
}

void WriteFigures(const Device& device, JsonWriter& json) {
  Member(json, "vendor").Text(device.vendor);
  if (!device.relative.empty()) Member(json, "relative").Text(device.relative);
  if (device.fabric.IsKnown()) Member(json, "fabric").Text(device.fabric.name);
  if (device.network.IsKnown()) {
    Member(json, "network").Text(StrCat(device.network.name, 8 * device.network.gbps));
  }
  for (const auto& [key, figure] : {std::pair<const char*, double>{"num_cus", device.compute_units},
                                    {"fabric_gbps", device.fabric.gbps},
                                    {"fabric_gpus", device.fabric.gpus},
                                    {"freq_mhz", device.clock_mhz},
                                    {"memory_gb", device.memory_gb},
                                    {"cache_mb", device.cache_mb},
                                    {"mem_bw_gbps", device.bandwidth.peak},
                                    {"sustained_mem_bw_gbps", device.bandwidth.sustained}}) {
    if (figure > 0) Member(json, key).Number(figure);
  }
  for (const auto& [key, field] :
       {std::pair{"peak_tflops", &Rate::peak}, {"max_achievable_tflops", &Rate::sustained}}) {
    Figures rates;
    for (const auto& [unit, all] :
         {std::pair{"matrix_", &device.matrix}, {"vector_", &device.vector}}) {
      for (size_t i = 0; i < kPrecisions; ++i) {
        const double figure = (*all)[i].*field;
        if (figure > 0) rates.emplace_back(StrCat(unit, kPrecisionNames[i]), figure);
      }
    }
    if (!rates.empty()) WriteObject(json, key, rates, 1);
  }
}

}  // namespace

Rate* RateNamed(std::string_view spec, Device& device) {
  const std::string lower = Lower(spec);
  const bool vector = lower.starts_with("vector_");
  if (vector || lower.starts_with("matrix_")) spec.remove_prefix(spec.find('_') + 1);
  const std::optional<Precision> precision = ParsePrecision(spec);
  return precision ? &(vector ? device.vector : device.matrix)[*precision] : nullptr;
}

absl::StatusOr<Device> ParseDeviceFile(std::string_view file_name, std::string_view contents) {
  const std::string base_name(BaseName(file_name));
  const absl::StatusOr<std::string> text = DecodeText(contents);
  absl::StatusOr<Device> device = text.ok() ? ParseUsersDevice(base_name, *text) : text.status();
  if (!device.ok()) return WithContext(device.status(), base_name);
  return device;
}

std::string FormatDeviceFile(const Device& device) {
  std::string text;
  JsonWriter json(text);
  Member(json.StartObject(), "version").Integer(kFileVersion);
  Member(json, "name").Text(device.name);
  absl::StatusOr<Device> built_in = FindDevice(device.name);
  if (built_in.ok()) built_in->simulator = device.simulator;
  if (!built_in.ok() || *built_in != device) WriteFigures(device, json);
  if (!device.simulator.empty()) {
    Member(json, "simulator").StartObject();
    for (const auto& [kind, constants] : device.simulator) {
      WriteObject(json, kind, {constants.begin(), constants.end()}, 2);
    }
    json.NewLine(2).EndObject();
  }
  json.NewLine(0).EndObject();
  return text + "\n";
}

}  // namespace purlin
