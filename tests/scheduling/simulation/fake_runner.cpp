#include "scheduling/simulation/fake_runner.hpp"

#include <cmath>
#include <cstring>
#include <stdexcept>

namespace baton::simulation {
namespace {

constexpr std::chrono::nanoseconds time_to_copy_a_byte{250};

std::uint64_t extend(std::uint64_t hash, Token token) {
    hash = (hash ^ static_cast<std::uint64_t>(token + 1)) * 0x9E3779B97F4A7C15;
    return hash ^ hash >> 29;
}

Token token_after(std::uint64_t hash) { return static_cast<Token>(hash % 50'000); }

float score_of(Token likeliest, Token next) { return static_cast<float>(-likeliest - next); }

void require(bool condition, const char* rule) {
    if (!condition) throw std::logic_error(rule);
}

std::vector<Token> tokens_of_tile(const generation::Image& image, std::uint32_t size) {
    std::vector<Token> tokens(size, -2 - std::stoi(image.file));
    tokens.front() = -1;
    return tokens;
}

void require_edges(const generation::Images& images, Range range) {
    require(images.edge_before(range.begin) == range.begin && images.edge_before(range.end) == range.end,
            "a tile was cut");
}

class FakeSampler final : public generation::Sampler {
public:
    FakeSampler(std::uint32_t length, std::uint64_t seed) : left_(length), seed_(seed) {}

    std::optional<generation::Generated> next(std::span<const float> logits) override {
        if (std::isnan(logits[0])) return std::nullopt;
        generation::Generated token{.token = static_cast<Token>(logits[0]) + static_cast<Token>(seed_)};
        if (--left_ == 0) token.finish = generation::Finish::length;
        return token;
    }

    void resume(std::span<const Token> tokens) override { left_ -= tokens.size(); }

private:
    std::uint32_t left_;
    std::uint64_t seed_;
};

}  // namespace

std::vector<Token> right_answer(std::span<const Token> prompt, std::uint32_t length, std::uint64_t seed) {
    std::uint64_t hash = 0;
    for (const Token token : prompt) hash = extend(hash, token);
    std::vector<Token> answer;
    while (answer.size() < length) hash = extend(hash, answer.emplace_back(token_after(hash) + seed));
    return answer;
}

std::vector<float> right_scores(std::span<const Token> prompt) {
    std::vector<float> scores;
    std::uint64_t hash = 0;
    for (std::size_t i = 1; i < prompt.size(); ++i) {
        hash = extend(hash, prompt[i - 1]);
        scores.push_back(score_of(token_after(hash), prompt[i]));
    }
    return scores;
}

generation::Image append_image(std::vector<Token>& prompt, Token content, std::span<const std::uint32_t> tile_sizes) {
    generation::Image image{std::to_string(content)};
    for (const std::uint32_t size : tile_sizes) {
        const auto begin = static_cast<std::uint32_t>(prompt.size());
        image.tiles.push_back({begin, begin + size, size});
        prompt.append_range(tokens_of_tile(image, size));
    }
    return image;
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
        auto& cells = sequences_[slice.sequence].cells;
        require(slice.sequence < capacity_.parallel, "a sequence does not exist");
        require(slice.position == cells.size(), "a step does not continue its sequence");
        require(!sequences_[slice.sequence].bare, "a sequence ran without its state");
        take_cells(slice.tokens.size());
        auto& rows = logits_.emplace_back();
        for (const Token& token : slice.tokens) {
            require(token >= 0, "a tile ran as text");
            cells.push_back(extend(cells.empty() ? 0 : cells.back(), token));
            if (!slice.wants_scores && (!slice.wants_logits || &token != &slice.tokens.back())) continue;
            rows.push_back(poisoned_ ? NAN : static_cast<float>(token_after(cells.back())));
        }
        work = work + scheduling::Work::reading({slice.position, static_cast<std::uint32_t>(cells.size())});
        work.outputs += static_cast<double>(rows.size());
        prompt_tokens_computed_ += slice.wants_logits ? 0 : slice.tokens.size();
    }
    require(work.tokens <= std::max(capacity_.chunk_tokens, 32U) + capacity_.parallel, "a step is too large");
    require(work.outputs <= 64 + capacity_.parallel, "a step keeps too many logits");
    const double taken = speed_.of(work) * std::uniform_real_distribution(0.95, 1.05)(random_);
    clock_ += from_seconds(taken);
    busy_seconds_ += taken;
    return {};
}

void FakeRunner::expect_images(generation::Sequence sequence, generation::Images images) {
    require(sequences_[sequence].cells.empty(), "a sequence was not dropped");
    sequences_[sequence].images = std::move(images);
}

Result<> FakeRunner::run_tile(generation::Sequence sequence, std::uint32_t position) {
    auto& [cells, shared, bare, images] = sequences_[sequence];
    require(position == cells.size() && !bare, "a tile does not continue its sequence");
    for (const generation::Image& image : images.all()) {
        for (const generation::Tile& tile : image.tiles) {
            if (tile.begin != position) continue;
            take_cells(tile.size());
            for (const Token token : tokens_of_tile(image, tile.size()))
                cells.push_back(extend(cells.empty() ? 0 : cells.back(), token));
            prompt_tokens_computed_ += tile.size();
        }
    }
    require(cells.size() > position, "no tile begins there");
    clock_ += std::chrono::seconds(1);
    return {};
}

std::optional<generation::Generated> FakeRunner::score(std::size_t slice, std::size_t index, Token next,
                                                       std::uint32_t /*alternatives*/) {
    const float logit = logits_[slice].at(index);
    if (std::isnan(logit)) return std::nullopt;
    return generation::Generated{next, score_of(static_cast<Token>(logit), next)};
}

std::unique_ptr<generation::Sampler> FakeRunner::make_sampler(const generation::Request& request) {
    return std::make_unique<FakeSampler>(request.max_tokens, request.sampling.seed);
}

Result<std::size_t> FakeRunner::save(generation::Sequence sequence, Range range, std::span<std::byte> out) {
    const Held& held = sequences_[sequence];
    const bool at_head = range.end == held.cells.size();
    require(capacity_.shape.can_cut || held.bare || at_head, "state was saved from behind its head");
    const std::size_t bytes = save_bare(sequence, range, out).value() + (held.bare ? 0 : capacity_.shape.fixed_bytes);
    require(bytes <= out.size(), "the state does not fit");
    return bytes;
}

Result<std::size_t> FakeRunner::save_bare(generation::Sequence sequence, Range range, std::span<std::byte> out) {
    const auto& cells = sequences_[sequence].cells;
    const std::size_t bytes = shape.bytes_for(range.size());
    require(range.size() > 0 && range.end <= cells.size() && bytes <= out.size(), "a saved range does not fit");
    require_edges(sequences_[sequence].images, range);
    largest_save_ = std::max(largest_save_, range.size());
    std::memcpy(out.data(), &cells[range.begin], bytes);
    if (poisoned_) std::memset(out.data(), 0, bytes);
    clock_ += bytes * time_to_copy_a_byte;
    return bytes;
}

Result<> FakeRunner::load(generation::Sequence sequence, Range range, std::uint32_t keep_end,
                          std::span<const std::byte> saved) {
    auto& cells = sequences_[sequence].cells;
    const bool bare = capacity_.shape.is_bare(range, saved.size());
    if (!bare && saved.size() != capacity_.shape.bytes_for(range.size())) {
        return std::unexpected(Error{Errc::protocol, "a short chunk"});
    }
    sequences_[sequence].bare = bare;
    require(range.begin == cells.size() && keep_end <= range.end, "a loaded range does not continue its sequence");
    require(capacity_.shape.can_cut || keep_end == range.end, "saved state was cut");
    require_edges(sequences_[sequence].images, {range.begin, keep_end});
    take_cells(keep_end - range.begin);
    cells.resize(keep_end);
    std::memcpy(&cells[range.begin], saved.data(), shape.bytes_for(keep_end - range.begin));
    poisoned_ |= cells.back() == 0;
    clock_ += saved.size() * time_to_copy_a_byte;
    return {};
}

void FakeRunner::fork(generation::Sequence from, generation::Sequence to, std::uint32_t end) {
    Held& source = sequences_[from];
    require(sequences_[to].cells.empty() && end <= source.cells.size(), "a fork does not begin a sequence");
    require(capacity_.shape.can_cut || end == source.cells.size(), "state was forked from behind its head");
    if (!source.shared) source.shared = std::make_shared<std::uint32_t>(end);
    sequences_[to] = {
        {source.cells.begin(), source.cells.begin() + end}, source.shared, source.bare, sequences_[to].images};
}

void FakeRunner::drop(generation::Sequence sequence) {
    const auto entry = sequences_.extract(sequence);
    if (!entry) return;
    const Held& held = entry.mapped();
    cells_ -= held.cells.size() - (held.shared.use_count() > 1 ? *held.shared : 0);
}

void FakeRunner::wipe() {
    sequences_.clear();
    cells_ = 0;
    poisoned_ = false;
}

}  // namespace baton::simulation
