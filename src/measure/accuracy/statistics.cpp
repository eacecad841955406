#include "measure/accuracy/statistics.hpp"

#include <boost/math/distributions/binomial.hpp>

namespace baton::measure {

using Binomial = boost::math::binomial_distribution<double>;

Interval confidence_interval(std::size_t right, std::size_t total) {
    const auto trials = static_cast<double>(total);
    const auto successes = static_cast<double>(right);
    return {Binomial::find_lower_bound_on_p(trials, successes, significance / 2),
            Binomial::find_upper_bound_on_p(trials, successes, significance / 2)};
}

double p_below_reference(std::size_t right, std::size_t total, double reference) {
    return cdf(Binomial(static_cast<double>(total), reference), static_cast<double>(right));
}

double p_of_drop(std::size_t lost, std::size_t gained) { return p_below_reference(gained, lost + gained, 0.5); }

}  // namespace baton::measure
