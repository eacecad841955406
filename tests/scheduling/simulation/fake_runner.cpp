#include "scheduling/simulation/fake_runner.hpp"

#include <cmath>
#include <cstring>
#include <stdexcept>

namespace baton::simulation {
namespace {

std::uint64_t extend(std::uint64_t hash, Token token) {
    hash = (hash ^ static_cast<std::uint64_t>(token + 1)) * 0x9E3779B97F4A7C15;
    return hash ^ hash >> 29;
}

Token token_after(std::uint64_t hash) { return static_cast<Token>(hash % 50'000); }

void require(bool condition, const char* rule) {
    if (!condition) throw std::logic_error(rule);
}

class FakeSampler final : public generation::Sampler {
public:
    explicit FakeSampler(std::uint32_t length) : left_(length) {}

    std::optional<generation::Generated> next(std::span<const float> logits) override {
        if (std::isnan(logits[0])) return std::nullopt;
        generation::Generated token{.token = static_cast<Token>(logits[0])};
        if (--left_ == 0) token.finish = generation::Finish::length;
        return token;
    }

private:
    std::uint32_t left_;
};

}  // namespace

std::vector<Token> right_answer(std::span<const Token> prompt, std::uint32_t length) {
    std::uint64_t hash = 0;
    for (const Token token : prompt) hash = extend(hash, token);
    std::vector<Token> answer;
    while (answer.size() < length) hash = extend(hash, answer.emplace_back(token_after(hash)));
    return answer;
}

FakeRunner::FakeRunner(const scheduling::Capacity& capacity, const scheduling::Speed& speed, Time& clock,
                       std::uint64_t seed)
    : capacity_(capacity), speed_(speed), clock_(clock), random_(seed) {}

void FakeRunner::take_cells(std::size_t count) {
    cells_ += count;
    require(cells_ <= capacity_.kv_tokens, "the KV cache overflowed");
}

Result<> FakeRunner::run(std::span<const generation::Slice> slices) {
    scheduling::Work work;
    logits_.clear();
    for (const generation::Slice& slice : slices) {
        auto& cells = sequences_[slice.sequence];
        require(slice.sequence < capacity_.parallel, "a sequence does not exist");
        require(slice.position == cells.size(), "a step does not continue its sequence");
        take_cells(slice.tokens.size());
        for (const Token token : slice.tokens) cells.push_back(extend(cells.empty() ? 0 : cells.back(), token));
        logits_.push_back(poisoned_ ? NAN : static_cast<float>(token_after(cells.back())));
        work = work + scheduling::Work::reading({slice.position, static_cast<std::uint32_t>(cells.size())});
        work.outputs += slice.wants_logits ? 1 : 0;
        prompt_tokens_computed_ += slice.wants_logits ? 0 : slice.tokens.size();
    }
    require(work.tokens <= std::max(capacity_.chunk_tokens, 32U) + capacity_.parallel, "a step is too large");
    const double taken = speed_.of(work) * std::uniform_real_distribution(0.95, 1.05)(random_);
    clock_ += from_seconds(taken);
    busy_seconds_ += taken;
    return {};
}

std::unique_ptr<generation::Sampler> FakeRunner::make_sampler(const generation::Request& request) {
    return std::make_unique<FakeSampler>(request.max_tokens);
}

Result<std::size_t> FakeRunner::save(generation::Sequence sequence, Range range, std::span<std::byte> out) {
    const auto& cells = sequences_[sequence];
    const std::size_t bytes = shape.bytes_for(range.size());
    require(range.size() > 0 && range.end <= cells.size() && bytes <= out.size(), "a saved range does not fit");
    require(capacity_.shape.can_cut || range.end == cells.size(), "state was saved from behind its head");
    std::memcpy(out.data(), &cells[range.begin], bytes);
    if (poisoned_) std::memset(out.data(), 0, bytes);
    clock_ += range.size() * std::chrono::microseconds(2);
    return bytes;
}

Result<> FakeRunner::load(generation::Sequence sequence, Range range, std::uint32_t keep_end,
                          std::span<const std::byte> saved) {
    auto& cells = sequences_[sequence];
    if (saved.size() != shape.bytes_for(range.size())) return std::unexpected(Error{Errc::protocol, "a short chunk"});
    require(range.begin == cells.size() && keep_end <= range.end, "a loaded range does not continue its sequence");
    require(capacity_.shape.can_cut || keep_end == range.end, "saved state was cut");
    take_cells(keep_end - range.begin);
    cells.resize(keep_end);
    std::memcpy(&cells[range.begin], saved.data(), shape.bytes_for(keep_end - range.begin));
    poisoned_ |= cells.back() == 0;
    clock_ += range.size() * std::chrono::microseconds(2);
    return {};
}

void FakeRunner::drop(generation::Sequence sequence) {
    if (const auto entry = sequences_.extract(sequence)) cells_ -= entry.mapped().size();
}

void FakeRunner::wipe() {
    sequences_.clear();
    cells_ = 0;
    poisoned_ = false;
}

}  // namespace baton::simulation
