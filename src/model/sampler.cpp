#include "model/sampler.hpp"

#include <xxhash.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <ranges>
#include <unordered_map>
#include <utility>
#include <vector>

#include "model/draw.hpp"
#include "model/grammar.hpp"

namespace baton::model {
namespace {

using generation::Token;

constexpr float infinity = std::numeric_limits<float>::infinity();

class ChainSampler final : public generation::Sampler {
public:
    ChainSampler(const generation::Request& request, std::span<const Token> end_tokens,
                 std::shared_ptr<const Grammar> compiled)
        : sampling_(request.sampling),
          max_tokens_(request.max_tokens),
          min_tokens_(request.min_tokens),
          ignore_eos_(request.ignore_eos),
          top_logprobs_(request.top_logprobs),
          end_tokens_(end_tokens),
          has_grammar_(!request.grammar.empty()),
          compiled_(std::move(compiled)) {
        if (sampling_.repetition_penalty != 1) {
            for (const Token token : request.prompt) seen_.emplace(token, 0);
        }
    }

    std::optional<generation::Generated> next(std::span<const float> logits) override {
        if (!std::ranges::all_of(logits, [](float logit) { return logit < infinity; })) return std::nullopt;
        thread_local std::vector<float> scores;
        scores.assign_range(logits);
        adjust(scores);
        if (has_grammar_ && !apply_grammar(scores)) return generation::Generated{.finish = generation::Finish::stuck};

        const std::uint64_t random_bits = XXH3_64bits_withSeed(&count_, sizeof count_, sampling_.seed) >> 11;
        generation::Generated chosen{.token = draw(scores, sampling_, std::ldexp(random_bits, -53))};
        if (top_logprobs_) add_logprobs(chosen, logits, *top_logprobs_);
        if (grammar_) grammar_->advance(chosen.token);
        ++seen_[chosen.token];
        if (++count_ == max_tokens_) chosen.finish = generation::Finish::length;
        if (!ignore_eos_ && std::ranges::contains(end_tokens_, chosen.token)) chosen.finish = generation::Finish::stop;
        return chosen;
    }

    void resume(std::span<const Token> tokens) override {
        for (const Token token : tokens) ++seen_[token];
        count_ += tokens.size();
        if (has_grammar_) unfollowed_.append_range(tokens);
    }

private:
    void adjust(std::span<float> scores) const {
        for (const auto& [token, bias] : sampling_.logit_bias) scores[token] += bias;
        for (const auto& [token, times] : seen_) {
            float& logit = scores[token];
            logit = logit > 0 ? logit / sampling_.repetition_penalty : logit * sampling_.repetition_penalty;
            if (times > 0)
                logit -= sampling_.presence_penalty + static_cast<float>(times) * sampling_.frequency_penalty;
        }
        if (count_ < min_tokens_ && !ignore_eos_) {
            for (const Token token : end_tokens_) scores[token] = -infinity;
        }
    }

    bool apply_grammar(std::span<float> scores) {
        if (compiled_ && !grammar_) {
            grammar_.emplace(*compiled_);
            for (const Token token : std::exchange(unfollowed_, {})) grammar_->advance(token);
        }
        const std::uint32_t* allowed = grammar_ ? grammar_->allowed() : nullptr;
        if (allowed == nullptr) return false;
        for (std::size_t token = 0; token < scores.size(); ++token) {
            if ((allowed[token / 32] >> (token % 32) & 1) == 0) scores[token] = -infinity;
        }
        return true;
    }

    generation::Sampling sampling_;
    std::uint32_t max_tokens_;
    std::uint32_t min_tokens_;
    bool ignore_eos_;
    std::optional<std::uint32_t> top_logprobs_;
    std::span<const Token> end_tokens_;
    bool has_grammar_;
    std::shared_ptr<const Grammar> compiled_;
    std::optional<Grammar> grammar_;  ///< Its own copy, made at the first token so that waiting takes no memory.
    std::vector<Token> unfollowed_;   ///< What it has to be taken through then.
    std::unordered_map<Token, std::uint32_t> seen_;  ///< How often each is in the answer; 0 if only in the prompt.
    std::uint32_t count_ = 0;
};

}  // namespace

void add_logprobs(generation::Generated& chosen, std::span<const float> logits, std::size_t alternatives) {
    const float most = std::ranges::max(logits);
    double sum = 0;
    for (const float logit : logits) sum += std::exp(logit - most);
    const auto logprob = [&, log_sum = static_cast<float>(std::log(sum))](Token token) {
        return logits[token] - most - log_sum;
    };
    chosen.logprob = logprob(chosen.token);
    std::vector<Token> best(std::min(alternatives, logits.size()));
    std::ranges::partial_sort_copy(std::views::iota(Token{0}, static_cast<Token>(logits.size())), best,
                                   [&](Token a, Token b) { return logits[a] > logits[b]; });
    for (const Token token : best) chosen.alternatives.push_back({token, logprob(token)});
}

std::unique_ptr<generation::Sampler> make_sampler(const generation::Request& request, std::span<const Token> end_tokens,
                                                  std::shared_ptr<const Grammar> compiled) {
    return std::make_unique<ChainSampler>(request, end_tokens, std::move(compiled));
}

}  // namespace baton::model
