// How long a decode worker's streams wait while it takes in one piece of a hand-off: its checksum and its load.
//
//     import_pause MODEL.gguf

#include <algorithm>
#include <print>

#include "worker/engine.hpp"
#include "worker/loaded_model.hpp"

namespace {

using namespace baton;

Result<> run(const char* file) {
    BATON_LET(model, worker::load_model(file, {.threads = 1}));
    const generation::Range range{0, model.capacity.piece_tokens};
    for (std::uint32_t position = 0; position < range.end; ++position) {
        const auto token = static_cast<generation::Token>(position);
        const generation::Slice slice{0, position, {&token, 1}};
        BATON_TRY(model.runner->run({&slice, 1}));
    }
    std::vector<std::byte> piece(model.capacity.shape.bytes_for(range.size()));
    BATON_TRY(model.runner->save(0, range, piece));
    const std::uint64_t expected = worker::checksum(range, piece);

    // Each goes to another part of the cache, so none finds its destination warm.
    std::vector<double> milliseconds;
    for (generation::Sequence sequence = 1; sequence < model.capacity.parallel; ++sequence) {
        const Time start = Clock::now();
        if (worker::checksum(range, piece) != expected) return fail(Errc::internal, "the piece changed");
        BATON_TRY(model.runner->load(sequence, range, range.end, piece));
        milliseconds.push_back(1000 * seconds(Clock::now() - start));
    }
    std::ranges::sort(milliseconds);
    std::println("The largest piece, {:.1f} MB, takes {:.2f} ms, and at most {:.2f} ms.",
                 static_cast<double>(piece.size()) / 1e6, milliseconds[milliseconds.size() / 2], milliseconds.back());
    return {};
}

}  // namespace

int main(int argc, char** argv) {
    const auto result = run(argc == 2 ? argv[1] : "MODEL.gguf");
    if (!result) std::println(stderr, "error: {}", result.error().message);
    return result ? 0 : 1;
}
