#include "model/sampler.hpp"

#include <llama-cpp.h>
#include <xxhash.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <ranges>
#include <unordered_map>
#include <vector>

#include "model/grammar.hpp"

namespace baton::model {
namespace {

using generation::Token;

constexpr float infinity = std::numeric_limits<float>::infinity();

/// Below this, dividing by the temperature overflows before it changes the choice.
constexpr float least_temperature = 1e-5F;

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
        if (sampling_.temperature < least_temperature || sampling_.top_p <= 0) return;
        filters_.reset(llama_sampler_chain_init({.no_perf = true}));
        const auto top_k = static_cast<std::int32_t>(std::min<std::uint32_t>(sampling_.top_k, INT32_MAX));
        for (llama_sampler* filter :
             {llama_sampler_init_temp(sampling_.temperature), llama_sampler_init_top_k(top_k),
              llama_sampler_init_top_p(sampling_.top_p, 1), llama_sampler_init_min_p(sampling_.min_p, 1)}) {
            llama_sampler_chain_add(filters_.get(), filter);
        }
    }

    std::optional<generation::Generated> next(std::span<const float> logits) override {
        thread_local std::vector<llama_token_data> candidates;
        candidates.resize(logits.size());
        bool finite = true;
        for (std::size_t i = 0; i < logits.size(); ++i) {
            candidates[i] = {static_cast<Token>(i), logits[i], 0};
            finite &= logits[i] < infinity;
        }
        if (!finite) return std::nullopt;
        adjust(candidates);
        if (has_grammar_ && !keep_grammatical(candidates)) {
            return generation::Generated{.finish = generation::Finish::stuck};
        }

        generation::Generated chosen{.token = choose(candidates)};
        if (top_logprobs_) add_logprobs(chosen, logits, *top_logprobs_);
        if (grammar_) grammar_->advance(chosen.token);
        ++seen_[chosen.token];
        if (++count_ == max_tokens_) chosen.finish = generation::Finish::length;
        if (!ignore_eos_ && std::ranges::contains(end_tokens_, chosen.token)) chosen.finish = generation::Finish::stop;
        return chosen;
    }

private:
    void adjust(std::span<llama_token_data> candidates) const {
        for (const auto& [token, bias] : sampling_.logit_bias) candidates[token].logit += bias;
        for (const auto& [token, times] : seen_) {
            float& logit = candidates[token].logit;
            logit = logit > 0 ? logit / sampling_.repetition_penalty : logit * sampling_.repetition_penalty;
            if (times > 0)
                logit -= sampling_.presence_penalty + static_cast<float>(times) * sampling_.frequency_penalty;
        }
        if (count_ < min_tokens_ && !ignore_eos_) {
            for (const Token token : end_tokens_) candidates[token].logit = -infinity;
        }
    }

    bool keep_grammatical(std::vector<llama_token_data>& candidates) {
        if (compiled_ && !grammar_) grammar_.emplace(*compiled_);
        const std::uint32_t* allowed = grammar_ ? grammar_->allowed() : nullptr;
        if (allowed == nullptr) return false;
        std::erase_if(candidates, [&](const auto& one) { return (allowed[one.id / 32] >> (one.id % 32) & 1) == 0; });
        return !candidates.empty();
    }

    [[nodiscard]] Token choose(std::span<llama_token_data> candidates) const {
        if (!filters_) return std::ranges::max_element(candidates, {}, &llama_token_data::logit)->id;
        llama_token_data_array array{candidates.data(), candidates.size(), -1, false};
        llama_sampler_apply(filters_.get(), &array);
        // 31 bits, because llama.cpp takes the seed 0xFFFFFFFF to mean "any".
        const auto seed =
            static_cast<std::uint32_t>(XXH3_64bits_withSeed(&count_, sizeof count_, sampling_.seed) >> 33);
        const llama_sampler_ptr draw(llama_sampler_init_dist(seed));
        llama_sampler_apply(draw.get(), &array);
        return array.data[array.selected].id;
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
    llama_sampler_ptr filters_;       ///< Null when greedy.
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
