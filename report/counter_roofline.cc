// A roofline on logarithmic axes, from rows of the kinds "ceiling", "bandwidth" and "point".
#include <algorithm>
#include <array>
#include <cmath>

#include "base/strings.h"
#include "base/utf8.h"
#include "report/canvas.h"
#include "report/views.h"

namespace purlin {
namespace {

constexpr int kHeight = 22;
constexpr int kLeft = 8;  // for the labels of the vertical axis

struct Level {
  std::string_view name;
  std::string_view mark;
  Ink ink;
};
constexpr auto kLevels = std::to_array<Level>({{"HBM", "●", Ink::kRed},
                                               {"L2", "■", Ink::kYellow},
                                               {"vL1D", "▲", Ink::kGreen},
                                               {"L0", "▼", Ink::kMagenta},
                                               {"LDS", "◆", Ink::kBlue}});

// Coordinates are powers of ten. A bandwidth's y is its height at an intensity of 1.
struct Item {
  std::string label;
  const Level* level;
  double x;
  double y;
};

class Plot {
 public:
  Plot(const Table& table, int width) : width_(width - kLeft), canvas_(width, kHeight + 2) {
    for (const Row& row : table.rows) {
      const auto* level = std::ranges::find(kLevels, table.At(row, "Level").text(), &Level::name);
      const std::string& kind = table.At(row, "Kind").text();
      const Item item = {
          Printable(table.At(row, "Label").text()), level == kLevels.end() ? kLevels.data() : level,
          std::log10(table.At(row, "FLOPs/Byte").number()),
          std::log10(table.At(row, kind == "bandwidth" ? "GB/s" : "GFLOP/s").number())};
      if (!std::isfinite(item.y)) continue;
      if (kind == "ceiling") ceilings_.push_back(item);
      if (kind == "bandwidth") bandwidths_.push_back(item);
      if (kind == "point" && std::isfinite(item.x)) points_.push_back(item);
    }
  }

  bool Draw(const TextOptions& options, std::string& out) {
    if (points_.empty()) return false;
    ChooseRanges();
    DrawAxes();
    DrawPoints();
    DrawRoofs();
    StrAppend(&out, "  ", Paint("GFLOP/s", Ink::kCyan, options), "\n");
    canvas_.AppendTo(options, out);
    out.append(2 + kLeft + width_ - 10, ' ');
    StrAppend(&out, Paint("FLOPs/Byte", Ink::kCyan, options), "\n");
    AppendLegend(options, out);
    return true;
  }

 private:
  void ChooseRanges() {
    std::vector<double> xs;
    std::vector<double> ys;
    for (const Item& point : points_) {
      xs.push_back(point.x);
      ys.push_back(point.y);
    }
    for (const Item& ceiling : ceilings_) {
      ys.push_back(ceiling.y);
      for (const Item& bandwidth : bandwidths_) xs.push_back(ceiling.y - bandwidth.y);
    }
    left_ = std::floor(std::ranges::min(xs) - 0.3);
    right_ = std::ceil(std::ranges::max(xs) + 0.7);
    for (const Item& bandwidth : bandwidths_) ys.push_back(bandwidth.y + left_ + 0.5);
    bottom_ = std::floor(std::ranges::min(ys) - 0.1);
    top_ = std::ranges::max(ys) + 0.3;
  }

  int DotX(double x) const {
    return static_cast<int>(
               std::lround((x - left_) / (right_ - left_) * (width_ * Canvas::kDotsAcross - 1))) +
           kLeft * Canvas::kDotsAcross;
  }
  int DotY(double y) const {
    return static_cast<int>(
        std::lround((top_ - y) / (top_ - bottom_) * (kHeight * Canvas::kDotsDown - 1)));
  }
  int ColumnOf(double x) const { return DotX(x) / Canvas::kDotsAcross; }
  int LineOf(double y) const { return DotY(y) / Canvas::kDotsDown; }

  void DrawAxes() {
    for (int y = 0; y < kHeight; ++y) canvas_.Write(kLeft - 1, y, "│", Ink::kDim);
    canvas_.Write(kLeft - 1, kHeight, StrCat("└", Repeated("─", width_)), Ink::kDim);
    const auto label = [](int power) {
      return power == 3 ? "1k" : CompactNumber(std::pow(10.0, power));
    };
    for (auto power = static_cast<int>(bottom_); power <= top_; ++power) {
      canvas_.Write(0, LineOf(power), StrCat(AlignRight(label(power), kLeft - 2), " ┤"), Ink::kDim);
    }
    for (auto power = static_cast<int>(left_); power <= right_; ++power) {
      const std::string text = label(power);
      const auto size = static_cast<int>(text.size());
      const int x = std::min(ColumnOf(power) - size / 2, kLeft + width_ - size);
      canvas_.Write(ColumnOf(power), kHeight, "┬", Ink::kDim);
      if (canvas_.IsFree(x - 1, kHeight + 1, size + 1))
        canvas_.Write(x, kHeight + 1, text, Ink::kDim);
    }
  }

  // The heaviest kernel comes first, and keeps its place. A mark is never moved.
  void DrawPoints() {
    for (const Item& point : points_) {
      const int x = ColumnOf(point.x);
      const int y = LineOf(point.y);
      const std::string text = StrCat(point.level->mark, point.label);
      if (canvas_.IsFree(x, y, static_cast<int>(DisplayWidth(text)))) {
        canvas_.Write(x, y, text, point.level->ink);
      } else if (canvas_.IsFree(x, y, 1)) {
        canvas_.Write(x, y, point.level->mark, point.level->ink);
      } else {
        ++covered_;
      }
    }
  }

  void DrawLine(double from, double to, double slope, double height, Ink ink) {
    const double step = (right_ - left_) / (2.0 * width_ * Canvas::kDotsAcross);
    for (int i = 0; from + i * step <= std::min(to, right_); ++i) {
      const double x = from + i * step;
      const double y = height + slope * x;
      if (x >= left_ && y >= bottom_ && y <= top_) canvas_.Dot(DotX(x), DotY(y), ink);
    }
  }

  void DrawRoofs() {
    const auto highest = [](const std::vector<Item>& items, double otherwise) {
      return items.empty() ? otherwise : std::ranges::max(items, {}, &Item::y).y;
    };
    for (const Item& ceiling : ceilings_) {
      const std::string text = StrCat(" ", ceiling.label, " ");
      const auto size = static_cast<int>(DisplayWidth(text));
      int x = kLeft + width_ - size - 1;
      while (x > kLeft && !canvas_.IsFree(x, LineOf(ceiling.y), size)) --x;
      if (x > kLeft) canvas_.Write(x, LineOf(ceiling.y), text);
      DrawLine(ceiling.y - highest(bandwidths_, ceiling.y - left_), right_, 0, ceiling.y,
               Ink::kNone);
    }
    for (const Item& bandwidth : bandwidths_) {
      const double end = highest(ceilings_, top_) - bandwidth.y;
      // Labels are staggered along their lines, which may lie close together.
      const double x =
          left_ +
          (end - left_) * (0.3 + 0.12 * static_cast<double>(bandwidth.level - kLevels.data()));
      const auto size = static_cast<int>(DisplayWidth(bandwidth.label));
      if (canvas_.IsFree(ColumnOf(x) - size / 2, LineOf(bandwidth.y + x), size)) {
        canvas_.Write(ColumnOf(x) - size / 2, LineOf(bandwidth.y + x), bandwidth.label,
                      bandwidth.level->ink);
      }
      DrawLine(left_, end, 1, bandwidth.y, bandwidth.level->ink);
    }
  }

  void AppendLegend(const TextOptions& options, std::string& out) const {
    const auto rate = [](const Item& item, std::string_view unit) {
      return HumanQuantity(std::pow(10.0, item.y + 9), unit);
    };
    std::vector<std::pair<std::string, Ink>> entries;
    for (const Level& level : kLevels) {
      const auto roof = std::ranges::find(bandwidths_, &level, &Item::level);
      if (roof == bandwidths_.end() && std::ranges::count(points_, &level, &Item::level) == 0)
        continue;
      entries.emplace_back(StrCat(level.mark, " ", level.name,
                                  roof == bandwidths_.end() ? "" : " " + rate(*roof, "B/s")),
                           level.ink);
    }
    for (const Item& ceiling : ceilings_) {
      entries.emplace_back(StrCat(ceiling.label, " ",
                                  rate(ceiling, Contains(ceiling.label, " I") ? "OP/s" : "FLOP/s")),
                           Ink::kNone);
    }
    if (covered_ > 0)
      entries.emplace_back(StrCat(Counted(covered_, "point"), " behind others"), Ink::kDim);
    size_t used = 0;
    for (const auto& [text, ink] : entries) {
      if (used > 0 && used + 3 + DisplayWidth(text) > options.DrawingWidth()) {
        out += '\n';
        used = 0;
      }
      StrAppend(&out, used == 0 ? "  " : "   ", Paint(text, ink, options));
      used += 3 + DisplayWidth(text);
    }
    out += '\n';
  }

  int width_;  // right of the axis
  Canvas canvas_;
  std::vector<Item> ceilings_;
  std::vector<Item> bandwidths_;
  std::vector<Item> points_;
  double left_ = 0;
  double right_ = 0;
  double bottom_ = 0;
  double top_ = 0;
  int64_t covered_ = 0;
};

}  // namespace

bool DrawCounterRoofline(const Table& table, const TextOptions& options, std::string& out) {
  if (options.DrawingWidth() < 60) return false;
  return Plot(table, static_cast<int>(std::min<size_t>(options.DrawingWidth(), 120)) - 4)
      .Draw(options, out);
}

}  // namespace purlin
