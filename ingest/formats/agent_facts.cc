#include "ingest/formats/agent_facts.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/strings.h"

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

}  // namespace

pb::Gpu GpuOfAgent(int64_t id, std::string_view gfx, std::string_view product,
                   const std::function<int64_t(std::string_view)>& figure) {
  const auto count = [&](std::string_view name) {
    return static_cast<int32_t>(std::clamp<int64_t>(figure(name), 0, INT32_MAX));
  };
  pb::Gpu gpu;
  gpu.set_id(id);
  gpu.set_gfx(std::string(gfx));
  gpu.set_product(std::string(product));
  gpu.set_compute_units(count("cu_count"));
  gpu.set_dies(count("num_xcc"));
  if (!gfx.empty()) SetProperty(*gpu.mutable_properties(), "gpu_arch", gfx);
  for (const auto& [key, column] : kProperties) {
    if (const int32_t value = count(key); value > 0) {
      SetProperty(*gpu.mutable_properties(), column, StrCat(value));
    }
  }
  return gpu;
}

pb::Gpu GpuOfAgentJson(const JsonNode& agent, int64_t id, std::string_view gfx,
                       std::string_view product) {
  return GpuOfAgent(id, gfx.empty() ? agent["name"].Text() : gfx,
                    product.empty() ? agent["product_name"].Text() : product,
                    [&](std::string_view key) { return agent[key].Integer(); });
}

}  // namespace purlin
