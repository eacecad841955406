#include "measure/serving/results/chart.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <format>

namespace baton::measure {
namespace {

constexpr double width = 520;
constexpr double height = 300;
constexpr double left = 60;
constexpr double right = width - 18;
constexpr double top = 10;
constexpr double bottom = height - 42;

/// Logarithmic axes show anything smaller as this.
constexpr double least_positive = 0.1;

/// Maps values to pixels, over a range that ends on round numbers.
class Ruler {
public:
    Ruler(Axis axis, double least, double most, double from_pixel, double to_pixel)
        : axis_(axis), from_pixel_(from_pixel), to_pixel_(to_pixel) {
        if (axis.scale == Scale::logarithmic) low_ = std::floor(position(least));
        if (axis.scale == Scale::linear && most > 1e-9) {
            const double decade = std::pow(10, std::floor(std::log10(most)));
            step_ = decade * (most <= 1.2 * decade ? 0.2 : most <= 3 * decade ? 0.5 : most <= 6 * decade ? 1 : 2);
        }
        steps_ = std::max(1, static_cast<int>(std::ceil(((position(most) - low_) / step_) - 1e-9)));
    }

    [[nodiscard]] double pixel(double value) const { return pixel_of_step((position(value) - low_) / step_); }
    [[nodiscard]] double pixel_of_step(double step) const { return std::lerp(from_pixel_, to_pixel_, step / steps_); }
    [[nodiscard]] int steps() const { return steps_; }
    [[nodiscard]] std::string_view title() const { return axis_.title; }

    [[nodiscard]] std::string label(int step) const {
        const double at = low_ + (step * step_);
        if (axis_.scale == Scale::tail) return std::format("{:g}", 100 - (100 * std::pow(10, -at)));
        return std::format("{:g}", axis_.scale == Scale::logarithmic ? std::pow(10, at) : at);
    }

private:
    [[nodiscard]] double position(double value) const {
        return axis_.scale == Scale::logarithmic ? std::log10(std::max(value, least_positive)) : value;
    }

    Axis axis_;
    double from_pixel_;
    double to_pixel_;
    double low_ = 0;
    double step_ = 1;
    int steps_ = 1;
};

std::string figure(std::string_view title, const Ruler& x, const Ruler& y, const std::string& drawing) {
    std::string html =
        std::format(R"(<figure><figcaption>{0}</figcaption><svg viewBox="0 0 {1} {2}" role="img" aria-label="{0}">)",
                    escape_html(title), width, height);
    for (int step = 0; step <= x.steps(); ++step) {
        html += std::format(R"(<path class="grid" d="M{0:.1f} {1}V{2}"/><text x="{0:.1f}" y="{3}">{4}</text>)",
                            x.pixel_of_step(step), top, bottom, bottom + 16, x.label(step));
    }
    for (int step = 0; step <= y.steps(); ++step) {
        html += std::format(
            R"(<path class="grid" d="M{1} {0:.1f}H{2}"/><text class="y" x="{3}" y="{0:.1f}" dy="4">{4}</text>)",
            y.pixel_of_step(step), left, right, left - 6, y.label(step));
    }
    html += std::format(R"(<text x="{}" y="{}">{}</text>)", (left + right) / 2, height - 6, x.title());
    html +=
        std::format(R"svg(<text transform="rotate(-90)" x="{}" y="12">{}</text>)svg", -(top + bottom) / 2, y.title());
    return html + drawing + "</svg></figure>\n";
}

}  // namespace

std::string escape_html(std::string_view text) {
    std::string escaped;
    for (const char c : text) {
        escaped += std::string_view("&<>\"'").contains(c) ? std::format("&#{};", int{c}) : std::string(1, c);
    }
    return escaped;
}

std::string stroke_of(std::size_t series) {
    // From Okabe and Ito's palette, which colour-blind readers can tell apart.
    constexpr std::array colours{"#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#777777"};
    return std::format(R"(stroke="{}" stroke-dasharray="{}")", colours[series % colours.size()],
                       3 * (series / colours.size()));
}

std::string line_chart(std::string_view title, Axis x_axis, Axis y_axis, std::span<const Line> lines) {
    std::vector<Point> all;
    for (const Line& line : lines) all.append_range(line.points);
    if (all.empty()) return {};
    const auto xs = std::ranges::minmax(all, {}, &Point::x);
    const auto ys = std::ranges::minmax(all, {}, &Point::y);
    const Ruler x(x_axis, xs.min.x, xs.max.x, left, right);
    const Ruler y(y_axis, ys.min.y, ys.max.y, bottom, top);

    std::string drawing;
    for (const Line& line : lines) {
        std::string corners;
        std::string marks;
        for (const Point& point : line.points) {
            corners += std::format("{:.1f},{:.1f} ", x.pixel(point.x), y.pixel(point.y));
            if (x_axis.scale == Scale::tail && line.points.size() > 1) continue;
            marks += std::format(R"(<circle cx="{:.1f}" cy="{:.1f}" r="3"><title>{}: {:.4g}</title></circle>)",
                                 x.pixel(point.x), y.pixel(point.y), escape_html(line.label), point.y);
        }
        drawing += std::format(R"(<g class="line" {}><title>{}</title><polyline points="{}"/>{}</g>)",
                               stroke_of(line.series), escape_html(line.label), corners, marks);
    }
    return figure(title, x, y, drawing);
}

std::string timeline(const Run& run, double end_s, double stall_s) {
    const auto rows = static_cast<double>(run.samples.size());
    const Ruler x({"Time (s)"}, 0, end_s, left, right);
    const Ruler y({"Request"}, 0, rows, top, bottom);
    // One path for each state, the rarest last, so that it shows where rows overlap.
    std::string waiting;
    std::string streaming;
    std::string failed;
    std::string stalled;
    double row = 0.5;
    for (const Sample& sample : run.samples) {
        const auto bar = [&](double from_s, double to_s) {
            const double start = x.pixel(sample.start_s + from_s);
            const double length = std::max(x.pixel(sample.start_s + to_s) - start, sample.ok() ? 0.5 : 4);
            return std::format("M{:.1f} {:.1f}h{:.1f}", start, y.pixel(row), length);
        };
        if (sample.ok()) {
            waiting += bar(0, sample.ttft_s());
            streaming += bar(sample.ttft_s(), sample.e2el_s());
        } else {
            failed += bar(0, sample.e2el_s());
        }
        for (std::size_t i = 1; i < sample.token_s.size(); ++i) {
            const double before = sample.token_s[i - 1];
            if (sample.token_s[i] - before > stall_s) stalled += bar(before, sample.token_s[i]);
        }
        ++row;
    }
    return figure(
        run.label, x, y,
        std::format(R"(<g stroke-width="{:.1f}"><path class="waiting" d="{}"/><path class="streaming" d="{}"/>)"
                    R"(<path class="failed" d="{}"/><path class="stalled" d="{}"/></g>)",
                    std::clamp(0.8 * (y.pixel(1) - y.pixel(0)), 0.8, 10.0), waiting, streaming, failed, stalled));
}

}  // namespace baton::measure
