#include <gmock/gmock.h>

#include <random>

#include "http/parser.hpp"
#include "http/sse_parser.hpp"
#include "http/url.hpp"

namespace baton::http {
namespace {

using Events = std::vector<std::string>;

Events parse_events(std::string_view stream, std::size_t piece_size) {
    SseParser parser;
    Events events;
    for (std::size_t at = 0; at < stream.size(); at += piece_size) {
        EXPECT_TRUE(
            parser.feed(stream.substr(at, piece_size), [&](std::string_view data) { events.emplace_back(data); }));
    }
    return events;
}

TEST(SseParser, FollowsTheStandard) {
    EXPECT_EQ(parse_events("\xEF\xBB\xBF"
                           "data:a\n: note\nevent: x\ndata:  b\n\ndata\n\nid: 1\n\ndatas: c\n\ndata: cut",
                           99),
              (Events{"a\n b", ""}));
}

TEST(SseParser, FindsTheSameEventsHoweverTheyAreWrittenAndSplit) {
    std::mt19937 random(1);
    for (int round = 0; round < 2000; ++round) {
        const std::string line_end = std::array{"\n", "\r", "\r\n"}[random() % 3];
        Events events(random() % 5);
        std::string stream;
        for (std::string& event : events) {
            if (random() % 3 == 0) stream += ": note" + line_end;
            stream += "data: ";
            for (auto length = random() % 8; length > 0; --length) {
                event += "a: \n\xC3"[random() % 5];
                stream += event.back() == '\n' ? line_end + "data: " : std::string(1, event.back());
            }
            stream += line_end + line_end;
        }
        ASSERT_EQ(parse_events(stream, 1 + random() % 9), events) << stream;
    }
}

TEST(SseParser, RefusesAnEndlessEvent) {
    SseParser parser(20);
    const auto feed = [&] { return parser.feed("data: 1234567\n", [](std::string_view) {}); };
    EXPECT_TRUE(feed());
    EXPECT_EQ(feed().error().code, Errc::protocol);
}

/// The status and the body, then "." if the response was complete or "!" if it was not.
std::string parse_response(std::string_view bytes) {
    ResponseParser parser;
    std::string seen;
    for (std::size_t at = 0;;) {
        const auto parsed = parser.next();
        if (!parsed || parsed == Parsed::all) return seen + (parsed ? "." : "!");
        if (parsed == Parsed::head) seen += std::to_string(parser.head().status);
        if (parsed == Parsed::body) seen += parser.body_piece();
        if (parsed == Parsed::nothing)
            at < bytes.size() ? parser.feed(bytes.substr(at++, 1)) : parser.feed_end_of_stream();
    }
}

TEST(ResponseParser, KnowsEachWayThatABodyEnds) {
    EXPECT_EQ(parse_response("HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nab"), "200ab.");
    EXPECT_EQ(parse_response("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nab\r\n0\r\n\r\n"), "200ab.");
    EXPECT_EQ(parse_response("HTTP/1.0 200 OK\r\n\r\nab"), "200ab.");
    EXPECT_EQ(parse_response("HTTP/1.1 204 No Content\r\n\r\n"), "204.");
    EXPECT_EQ(parse_response("HTTP/1.1 200 OK\r\nContent-Length: 999999999999999\r\n\r\nab"), "200ab!");
    EXPECT_EQ(parse_response("SSH-2.0-server\r\n"), "!");
    EXPECT_EQ(parse_response(""), "!");
}

TEST(Url, TakesTheUsualForms) {
    EXPECT_EQ(parse_url("http://Worker-1:8101/").value(), (Url{"worker-1", 8101}));
    EXPECT_EQ(parse_url("localhost:8000").value(), (Url{"localhost", 8000}));
    EXPECT_EQ(parse_url("host/v1/").value(), (Url{"host", 80, "/v1"}));
    EXPECT_EQ(parse_url("[::1]:9").value(), (Url{"::1", 9}));
    EXPECT_EQ(parse_url("[::1]:9/a").value().to_string(), "http://[::1]:9/a");
}

TEST(Url, RefusesTheRest) {
    for (const char* text : {"", "::1", "https://a", "a:0", "a:65536", "a:x", ":80", "u@a", "a?b", "a b", "a\r\nb"}) {
        EXPECT_FALSE(parse_url(text)) << text;
    }
}

TEST(Headers, CannotBeSplitByTheirText) {
    std::string out;
    append_headers(out, {{"A", "b\r\nC: d"}});
    EXPECT_EQ(out, "A: b  C: d\r\n");
}

}  // namespace
}  // namespace baton::http
