// A rectangle of characters to draw on. Whatever falls outside it is dropped.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "report/text.h"

namespace purlin {

class Canvas {
 public:
  // Lines are drawn with Braille dots, which divide a character further.
  static constexpr int kDotsAcross = 2;
  static constexpr int kDotsDown = 4;

  Canvas(int width, int height)
      : width_(width), height_(height), places_(static_cast<size_t>(width) * height) {}

  // `text` is printable, and each of its characters is one column wide.
  void Write(int x, int y, std::string_view text, Ink ink = Ink::kNone);
  // `x` and `y` count dots. Text hides dots.
  void Dot(int x, int y, Ink ink);
  void Box(int x, int y, int width, int height, std::string_view title);

  // Whether that many characters lie on the canvas and hold no text.
  bool IsFree(int x, int y, int width) const;

  // Each line indented by two, as tables are.
  void AppendTo(const TextOptions& options, std::string& out) const;

 private:
  struct Place {
    std::string character;
    uint8_t dots = 0;
    Ink ink = Ink::kNone;
  };
  bool Holds(int x, int y) const { return x >= 0 && x < width_ && y >= 0 && y < height_; }
  size_t IndexOf(int x, int y) const { return static_cast<size_t>(y) * width_ + x; }

  int width_;
  int height_;
  std::vector<Place> places_;
};

std::string Repeated(std::string_view piece, int times);

// Three significant digits, and a letter for thousands: "0.25", "812", "12.3k", "1.05M".
std::string CompactNumber(double value);

}  // namespace purlin
