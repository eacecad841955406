#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "measure/serving/results/run.hpp"

// Charts as HTML figures with inline SVG. They use the classes of the report's style sheet.
namespace baton::measure {

/// Fit for an element's text or a quoted attribute.
std::string escape_html(std::string_view text);

/// A CSS colour, and for indexes past the palette a dash pattern too, as SVG attributes.
std::string stroke_of(std::size_t series);

struct Point {
    double x = 0;
    double y = 0;
};

struct Line {
    std::size_t series = 0;
    std::string label;
    std::vector<Point> points;
};

enum class Scale : unsigned char {
    linear,       ///< From 0.
    logarithmic,  ///< Over whole decades.
    tail,         ///< For percentiles, given as -log10(1 - share), so that 90, 99 and 99.9 are evenly spaced.
};

struct Axis {
    std::string_view title;
    Scale scale = Scale::linear;
};

/// Empty if no line has a point.
std::string line_chart(std::string_view title, Axis x, Axis y, std::span<const Line> lines);

/// A row for each request against time, up to `end_s`. Gaps longer than `stall_s` stand out.
std::string timeline(const Run& run, double end_s, double stall_s);

}  // namespace baton::measure
