#include "ingest/formats/rocprof/agent_json.h"

#include "ingest/formats/agent_facts.h"

namespace purlin {

pb::Gpu GpuOfAgentJson(const JsonNode& agent, int64_t id, std::string_view name,
                       std::string_view product) {
  return GpuOfAgent(id, name.empty() ? agent["name"].Text() : name,
                    product.empty() ? agent["product_name"].Text() : product,
                    [&](std::string_view key) { return agent[key].Integer(); });
}

}  // namespace purlin
