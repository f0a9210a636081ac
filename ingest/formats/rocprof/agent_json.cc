#include "ingest/formats/rocprof/agent_json.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/numbers.h"
#include "base/strings.h"
#include "base/utf8.h"

namespace purlin {
namespace {

// The agent's key, and the column of sysinfo.csv that means the same.
constexpr auto kProperties = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"cu_count", "cu_per_gpu"},
    {"simd_per_cu", "simd_per_cu"},
    {"num_shader_banks", "se_per_gpu"},
    {"simd_arrays_per_engine", "sa_per_se"},
    {"wave_front_size", "wave_size"},
    {"workgroup_max_size", "workgroup_max_size"},
    {"max_waves_per_cu", "max_waves_per_cu"},
    {"max_engine_clk_fcompute", "max_sclk"},
    {"num_xcc", "num_xcd"},
    {"device_id", "gpu_chip_id"},
});

void AddProperty(pb::Gpu& gpu, std::string_view name, std::string value) {
  if (value.empty()) return;
  pb::Property& property = *gpu.add_properties();
  property.set_name(std::string(name));
  property.set_value(std::move(value));
}

int32_t CountOf(const JsonNode& value) {
  return static_cast<int32_t>(std::clamp<int64_t>(value.Integer(), 0, INT32_MAX));
}

}  // namespace

pb::Gpu GpuOfAgentJson(const JsonNode& agent, int64_t id, std::string_view name,
                       std::string_view product) {
  pb::Gpu gpu;
  gpu.set_id(id);
  gpu.set_gfx(ToValidUtf8(name.empty() ? agent["name"].Text() : name));
  gpu.set_product(ToValidUtf8(product.empty() ? agent["product_name"].Text() : product));
  gpu.set_compute_units(CountOf(agent["cu_count"]));
  gpu.set_dies(CountOf(agent["num_xcc"]));
  AddProperty(gpu, "gpu_arch", gpu.gfx());
  for (const auto& [key, column] : kProperties) {
    if (const int32_t value = CountOf(agent[key]); value > 0) {
      AddProperty(gpu, column, StrCat(value));
    }
  }
  return gpu;
}

}  // namespace purlin
