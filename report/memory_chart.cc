// The path from compute units to memory, as boxes and arrows. Figures are found by their Quantity.
#include <map>
#include <vector>

#include "base/strings.h"
#include "base/utf8.h"
#include "report/canvas.h"
#include "report/views.h"

namespace purlin {
namespace {

constexpr int kWidth = 118;

struct Figure {
  std::string_view label;
  std::string_view quantity;
  double scale = 1;
};

// Its figures fill it from the top. One with only a label is a heading.
struct Box {
  int x, y, width, height;
  std::string_view title;
  std::vector<Figure> figures;
};

// Arrows, one below the other: reads towards the compute units, writes away, and atomics both ways.
struct Link {
  int x, y, width;
  std::vector<Figure> figures;
};

struct Chart {
  int height;
  std::vector<Box> boxes;
  std::vector<Link> links;
};

// clang-format off
Chart InstinctChart() {
  return {21, {
      {0, 0, 24, 21, "Compute units", {
          {"Instructions"}, {" VALU", "vector_instructions"}, {" Matrix", "mfma_instructions"},
          {" SALU", "salu_instructions"}, {" VMEM", "vmem_issued"}, {" SMEM", "smem_instructions"},
          {" LDS", "lds_instructions"}, {" GWS", "gws_instructions"}, {" Branch", "branch_instructions"},
          {"Active CUs", "active_cus"}, {"Waves per CU", "waves_per_active_cu"}, {"Wave life", "wave_life"},
          {"Wavefronts", "wavefronts"}, {"Workgroups", "workgroups"}, {"VGPRs", "vgprs"}, {"SGPRs", "sgprs"},
          {"LDS bytes", "lds_allocation"}, {"Scratch bytes", "scratch_allocation"}, {"CUs in all", "cus"}}},
      {38, 0, 20, 4, "LDS", {{"Busy", "lds_utilization"}, {"Latency", "lds_latency"}}},
      {38, 5, 20, 6, "Vector L1", {{"Hit", "vl1d_hit_rate"}, {"Coalesced", "vl1d_coalescing"},
                                   {"Stalled", "vl1d_stall_l2_request"}, {"Latency", "vl1d_latency"}}},
      {38, 12, 20, 5, "Scalar L1", {{"Hit", "sl1d_hits_of_requests"}, {"Latency", "sl1d_latency_x100", 0.01}}},
      {38, 17, 20, 4, "Instruction L1", {{"Hit", "l1i_hits_of_requests"}, {"Latency", "l1i_latency_x100", 0.01}}},
      {72, 5, 16, 16, "L2", {{"Hit", "l2_hit_rate"}, {"Rd", "l2_reads"}, {"Wr", "l2_writes"}, {"Atom", "l2_atomics"},
                             {}, {"Latency"}, {" Rd", "vl1d_l2_read_latency"}, {" Wr", "vl1d_l2_write_latency"}}},
      {102, 5, 16, 6, "Fabric", {{"Latency"}, {" Rd", "fabric_read_latency"}, {" Wr", "fabric_write_latency"},
                                 {" Atom", "fabric_atomic_latency"}}},
      {102, 12, 16, 4, "HBM", {{"Rd", "hbm_reads"}, {"Wr", "hbm_writes"}}}}, {
      {24, 1, 14, {{"Req", "lds_instructions"}}},
      {24, 6, 14, {{"Rd", "vl1d_reads"}, {"Wr", "vl1d_writes"}, {"Atom", "vl1d_atomics"}}},
      {24, 13, 14, {{"Rd", "sl1d_requests"}}},
      {24, 18, 14, {{"Rd", "l1i_requests"}}},
      {58, 6, 14, {{"Rd", "vl1d_l2_reads"}, {"Wr", "vl1d_l2_writes"}, {"Atom", "vl1d_l2_atomics"}}},
      {58, 13, 14, {{"Rd", "sl1d_l2_reads"}, {"Wr", "sl1d_l2_writes"}, {"Atom", "sl1d_l2_atomics"}}},
      {58, 18, 14, {{"Rd", "l1i_l2_reads"}}},
      {88, 6, 14, {{"Rd", "fabric_reads"}, {"Wr", "fabric_writes"}, {"Atom", "fabric_atomics"}}}}};
}

Chart RdnaChart() {
  return {26, {
      {0, 0, 22, 7, "LDS", {{"Issued", "lds_instructions"}, {"Atomics", "lds_returning_atomics"},
                            {"Waiting", "lds_wait_cycles"}, {"Conflicts", "lds_conflict_share"},
                            {"Traffic", "lds_estimated_bandwidth"}}},
      {0, 7, 22, 7, "GL0 (vector)", {{"Hit", "gl0_hit_rate"}, {"Rd", "gl0_reads"}, {"Wr", "gl0_writes"},
                                     {"Misses", "gl0_misses"}, {"Traffic", "gl0_bandwidth"}}},
      {0, 14, 22, 6, "Scalar cache", {{"Hit", "sl1d_hit_rate"}, {"Requests", "sl1d_requests"},
                                      {"Busy", "sl1d_utilization"}, {"Stalled", "sl1d_stall"}}},
      {0, 20, 22, 6, "Instruction cache", {{"Hit", "l1i_hit_rate"}, {"Requests", "l1i_requests"},
                                           {"Busy", "l1i_utilization"}, {"Stalled", "l1i_stall"}}},
      {38, 7, 18, 19, "GL1", {{"Hit", "gl1_hit_rate"}, {"Rd", "gl1_reads"}, {"Wr", "gl1_writes"},
                              {"Misses", "gl1_misses"}, {"Busy", "gl1_utilization"}, {"Starved", "gl1_starvation"},
                              {"Stalled", "gl1_gl2_stall"}}},
      {72, 7, 16, 11, "GL2", {{"Hit", "l2_hit_rate"}, {"Rd", "l2_reads"}, {"Wr", "l2_writes"}, {"Atom", "l2_atomics"},
                              {"Busy", "l2_utilization"}, {}, {"Latency"}, {" Rd", "gl1_gl2_read_latency"},
                              {" Wr", "gl1_gl2_write_latency"}}},
      {104, 7, 14, 6, "Memory", {{"Rd", "dram_reads"}, {"Wr", "dram_writes"}, {"Busy", "arbiter_utilization"},
                                 {"Stall", "arbiter_stall"}}}}, {
      {22, 8, 16, {{"Rd", "gl0_gl1_read_bandwidth"}, {"Wr", "gl0_gl1_write_bandwidth"}}},
      {22, 15, 16, {{"Rd", "sl1d_gl1_bandwidth"}}},
      {22, 21, 16, {{"Rd", "l1i_gl1_bandwidth"}}},
      {56, 8, 16, {{"Rd", "gl1_gl2_read_bandwidth"}, {"Wr", "gl1_gl2_write_bandwidth"}}},
      {88, 8, 16, {{"Rd", "dram_read_bandwidth"}, {"Wr", "dram_write_bandwidth"}}}}};
}
// clang-format on

class Figures {
 public:
  explicit Figures(const Table& table) : table_(table) {
    for (const Row& row : table.rows) rows_.emplace(table.At(row, "Quantity").text(), &row);
  }

  bool Has(std::string_view quantity) const { return rows_.contains(quantity); }

  std::string Text(const Figure& figure) const {
    if (!Has(figure.quantity)) return "-";
    const Row& row = *rows_.at(figure.quantity);
    const double value = table_.At(row, "Value").number() * figure.scale;
    const std::string& unit = table_.At(row, "Unit").text();
    if (std::isnan(value)) return "-";
    if (unit == "Bytes/s") return HumanQuantity(value, "B/s");
    return unit == "Percent" ? absl::StrFormat("%.0f%%", value) : CompactNumber(value);
  }

 private:
  const Table& table_;
  std::map<std::string_view, const Row*> rows_;
};

void DrawBox(const Box& box, const Figures& figures, Canvas& canvas) {
  canvas.Box(box.x, box.y, box.width, box.height, box.title);
  int y = box.y;
  for (const Figure& figure : box.figures) {
    canvas.Write(box.x + 2, ++y, figure.label);
    if (figure.quantity.empty()) continue;
    const std::string text = figures.Text(figure);
    canvas.Write(box.x + box.width - 2 - static_cast<int>(DisplayWidth(text)), y, text, Ink::kBold);
  }
}

void DrawLink(const Link& link, const Figures& figures, Canvas& canvas) {
  int y = link.y;
  for (const Figure& figure : link.figures) {
    canvas.Write(link.x, y,
                 StrCat(figure.label == "Wr" ? "─" : "◄", Repeated("─", link.width - 2),
                        figure.label == "Rd" ? "─" : "►"),
                 Ink::kDim);
    const std::string text = StrCat(" ", figure.label, " ", figures.Text(figure), " ");
    canvas.Write(link.x + 1, y++, text);
  }
}

}  // namespace

bool DrawMemoryChart(const Table& table, const TextOptions& options, std::string& out) {
  const Figures figures(table);
  const bool is_instinct = figures.Has("hbm_reads");
  if (options.DrawingWidth() < kWidth + 2 || !(is_instinct || figures.Has("gl1_hit_rate")))
    return false;
  const Chart chart = is_instinct ? InstinctChart() : RdnaChart();
  Canvas canvas(kWidth, chart.height);
  for (const Box& box : chart.boxes) DrawBox(box, figures, canvas);
  for (const Link& link : chart.links) DrawLink(link, figures, canvas);
  if (is_instinct) canvas.Write(110, 11, "↕", Ink::kDim);  // from the fabric to HBM
  canvas.AppendTo(options, out);
  return true;
}

}  // namespace purlin
