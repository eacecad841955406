#include "cluster/frames.hpp"

#include <gmock/gmock.h>

#include <random>

namespace baton::cluster {
namespace {

std::string sample_stream() {
    const generation::Request request{
        .id = "r", .prompt = {1, 2, 3}, .sampling = {.logit_bias = {{4, 0.5F}}}, .top_logprobs = 2};
    std::string stream;
    append_version(stream);
    for (const Message& message : std::initializer_list<Message>{
             Description{.id = "w", .fingerprint = {{"weights", "abc", "the same file"}}},
             Generate{1, request, {PrefillAddress{"p", "http://127.0.0.1:1"}}},
             Reply{1, generation::Generated{7, -0.25F, {{7, -0.25F}}, generation::Finish::stop}},
             Reply{2, Error{Errc::timed_out, "late"}}, AskModelMetadata{}, Offer{3, {0, 64}, 1, 0, 99, 5}}) {
        append_frame(stream, message);
    }
    return stream;
}

/// Feeds a stream in random pieces, and encodes again what is parsed of it.
Result<std::string> echo(std::string_view stream, std::mt19937& random) {
    FrameParser parser;
    std::string again;
    append_version(again);
    while (!stream.empty()) {
        const std::string_view piece = stream.substr(0, 1 + random() % 40);
        stream.remove_prefix(piece.size());
        parser.feed(piece);
        for (;;) {
            BATON_LET(message, parser.next());
            if (!message) break;
            append_frame(again, *message);
        }
    }
    return again;
}

TEST(Frames, SurviveAnyCutsAndSkipHeartbeats) {
    std::mt19937 random(1);
    std::string with_heartbeats = sample_stream();
    with_heartbeats.insert(sizeof protocol_version, 8, '\0');
    append_heartbeat(with_heartbeats);
    for (int round = 0; round < 200; ++round) ASSERT_EQ(echo(with_heartbeats, random), sample_stream());
}

TEST(Frames, AnotherVersionIsNamed) {
    std::mt19937 random(1);
    std::string stream = sample_stream();
    stream[0] = 99;
    EXPECT_THAT(echo(stream, random).error().message, ::testing::HasSubstr("version 99"));
}

TEST(Frames, DamagedStreamsAreRefusedOrParsedFaithfully) {
    std::mt19937 random(1);
    const std::string sample = sample_stream();
    int refused = 0;
    for (int round = 0; round < 20'000; ++round) {
        std::string stream = sample;
        stream[random() % stream.size()] = static_cast<char>(1 + random() % 255);
        const auto again = echo(stream, random);
        refused += again ? 0 : 1;
        ASSERT_TRUE(!again || stream.starts_with(*again));
    }
    EXPECT_GT(refused, 1000);
}

}  // namespace
}  // namespace baton::cluster
