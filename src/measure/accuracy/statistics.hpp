#pragma once

#include <cstddef>

// Exact binomial statistics, which hold for the smallest samples too.
namespace baton::measure {

inline constexpr double significance = 0.05;

struct Interval {
    double low = 0;
    double high = 1;
};

/// Clopper and Pearson's, at 95%. `total` is at least 1.
Interval confidence_interval(std::size_t right, std::size_t total);

/// The chance of this many right answers or fewer, from a model whose true score is `reference`, from 0 to 1.
double p_below_reference(std::size_t right, std::size_t total, double reference);

/// McNemar's one-sided test: the chance of losing this many or more of the questions on which two equally good servers
/// differ.
double p_of_drop(std::size_t lost, std::size_t gained);

}  // namespace baton::measure
