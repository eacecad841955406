#include <sys/resource.h>
#include <unistd.h>

#include <random>

#include "http/error_response.hpp"
#include "http/server_fixture.hpp"

namespace baton::http::testing {
namespace {

using namespace std::chrono_literals;
using ::testing::AllOf;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;

using HttpServer = ServerFixture;

TEST_F(HttpServer, NamesATakenPortAndRebindsAFreedOne) {
    start();
    EXPECT_EQ(status_of({.path = "/health"}), 200);
    loop->run([&] {
        EXPECT_THAT(Server::bind(loop->io(), {.port = port}).error().message,
                    AllOf(HasSubstr("127.0.0.1:" + std::to_string(port)), HasSubstr("in use")));
        loop->server.reset();
        EXPECT_TRUE(Server::bind(loop->io(), {.port = port}));
    });
}

TEST_F(HttpServer, RefusesBadSettings) {
    start();
    loop->run([&] {
        EXPECT_THAT(Server::bind(loop->io(), {.host = "no such host"}).error().message, HasSubstr("no such host"));
        EXPECT_THAT(Server::bind(loop->io(), {.host = ""}).error().message, HasSubstr("host"));
        EXPECT_THAT(Server::bind(loop->io(), {.api_key = ""}).error().message, HasSubstr("API key"));
    });
}

TEST_F(HttpServer, ServesOverIpv6) {
    bool has_ipv6 = false;
    Loop probe;
    probe.run([&] { has_ipv6 = Server::bind(probe.io(), {.host = "::1"}).has_value(); });
    if (!has_ipv6) GTEST_SKIP() << "no IPv6 loopback here";
    start({.host = "::1"});
    EXPECT_TRUE(loop->server->is_loopback());
    EXPECT_EQ(status_of({.path = "/health"}), 200);
}

TEST_F(HttpServer, AnswersPipelinedRequestsInOrderOnOneConnection) {
    start();
    RawClient client = hold();
    client.send(
        "POST /echo?x=1 HTTP/1.1\r\nContent-Length: 3\r\n\r\ntwo"
        "HEAD /health HTTP/1.1\r\n\r\n"
        "GET /health HTTP/1.1\r\nConnection: close\r\n\r\n");
    loop->run([&] { held.back().send({.body = "one"}); });
    EXPECT_THAT(client.read_through("one"), Not(HasSubstr("two")));
    EXPECT_THAT(client.read_through("two"), StartsWith("HTTP/1.1 200 OK\r\n"));
    EXPECT_THAT(client.read_through("\r\n\r\n"), HasSubstr("Content-Length: 4\r\n"));
    EXPECT_THAT(client.read_to_end(), AllOf(StartsWith("HTTP/1.1 200"), EndsWith("\r\n\r\nfine")));
}

TEST_F(HttpServer, TakesAChunkedBodyAfterSayingContinue) {
    start();
    RawClient client(port);
    client.send("POST /echo HTTP/1.1\r\nExpect: 100-continue\r\nTransfer-Encoding: chunked\r\n\r\n");
    EXPECT_EQ(client.read_through("\r\n\r\n"), "HTTP/1.1 100 Continue\r\n\r\n");
    for (const char byte : std::string_view("3\r\nabc\r\n2\r\nde\r\n0\r\n\r\n")) client.send({&byte, 1});
    EXPECT_THAT(client.read_through("abcde"), HasSubstr("Content-Length: 5"));
}

TEST_F(HttpServer, EchoesABodyAtTheLimitAndRefusesOneByteMore) {
    start();
    std::string body(ServerOptions().max_body_bytes, 'x');
    EXPECT_TRUE(loop->fetch({"POST", "/echo", {}, body}).value().body == body);
    EXPECT_EQ(status_of({"POST", "/echo", {}, body + 'x'}), 413);
}

TEST_F(HttpServer, RefusesWhatIsTooLongOrMalformedAndCloses) {
    start({.max_header_bytes = 200, .max_body_bytes = 10});
    const std::string chunked = "POST /echo HTTP/1.1\r\nTransfer-Encoding: chunked\r\n";
    const std::vector<std::pair<std::string, std::string>> cases{
        {"POST /echo HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 11\r\n\r\n", "413"},
        {chunked + "\r\n6\r\nabcdef\r\n6\r\nabcdef\r\n", "413"},
        {chunked + "\r\n1;" + std::string(300, 'x'), "431"},
        {"GET /health HTTP/1.1\r\nX: " + std::string(300, 'x'), "431"},
        {chunked + "Content-Length: 3\r\n\r\n", "400"},
        {"POST /echo HTTP/1.1\r\nContent-Length: -1\r\n\r\n", "400"},
        {"\x16\x03\x01 hello\r\n\r\n", "400"},
    };
    for (const auto& [request, status] : cases) {
        RawClient client(port);
        client.send(request);
        EXPECT_THAT(client.read_to_end(), AllOf(StartsWith("HTTP/1.1 " + status), HasSubstr(R"({"error":)")))
            << request;
    }
}

TEST_F(HttpServer, SurvivesMutatedRequests) {
    start();
    std::mt19937 random(1);
    for (int round = 0; round < 500; ++round) {
        std::string request =
            "POST /echo HTTP/1.1\r\nHost: [::1]:1\r\nOrigin: http://[::1]:1\r\nExpect: 100-continue\r\n"
            "Transfer-Encoding: chunked\r\n\r\n3\r\nabc\r\n0\r\n\r\nGET /health HTTP/1.0\r\n\r\n";
        request.replace(random() % request.size(), random() % 3, random() % 3, static_cast<char>(random()));
        RawClient(port).send(request);
    }
    EXPECT_EQ(status_of({.path = "/health"}), 200);
}

TEST_F(HttpServer, SaysWhatIsNotThereOrNotAllowed) {
    start();
    EXPECT_EQ(
        loop->fetch({.path = "/nothing\xFF"}).value().body,
        R"({"error":{"message":"there is nothing at /nothing�","type":"invalid_request_error","param":null,"code":null}})");
    const Response response = loop->fetch({.path = "/echo"}).value();
    EXPECT_EQ(response.status, 405);
    EXPECT_EQ(find_header(response.headers, "allow"), "POST");
}

TEST_F(HttpServer, ClosesOnSlowRequestsButWaitsForSlowHandlers) {
    start({.header_timeout = 300ms, .body_timeout = 300ms, .write_timeout = 300ms});
    RawClient waiting = hold();
    loop->run([&] { held.back().send_event("first"); });
    RawClient silent(port);
    RawClient slow_body(port);
    slow_body.send("POST /echo HTTP/1.1\r\nContent-Length: 5\r\n\r\nab");
    EXPECT_EQ(silent.read_to_end(), "");
    EXPECT_EQ(slow_body.read_to_end(), "");
    loop->run([&] { held.back().send_event("late"); });
    EXPECT_THAT(waiting.read_through("late"), StartsWith("HTTP/1.1 200"));
}

TEST_F(HttpServer, RefusesOtherOriginsAndForeignHostNames) {
    start();
    const auto status_with = [&](Headers headers) {
        return status_of({.path = "/health", .headers = std::move(headers)});
    };
    EXPECT_EQ(status_with({{"Origin", loop->url().to_string()}}), 200);
    EXPECT_EQ(status_with({{"Host", "LocalHost:8000"}}), 200);
    EXPECT_EQ(status_with({{"Origin", "http://other.example"}}), 403);
    EXPECT_EQ(status_with({{"Origin", "http://127.0.0.1:1"}}), 403);
    EXPECT_EQ(status_with({{"Origin", "null"}}), 403);
    EXPECT_EQ(status_with({{"Host", "other.example"}, {"Origin", "http://other.example"}}), 403);
    EXPECT_EQ(status_with({{"Host", "127.0.0.1.other.example"}}), 403);
}

TEST_F(HttpServer, AsksForTheKeyExceptOnOpenRoutes) {
    start({.api_key = "secret"});
    EXPECT_EQ(status_of({.path = "/health"}), 200);
    EXPECT_EQ(status_of({.path = "/nothing"}), 401);
    EXPECT_EQ(status_of({"POST", "/echo"}), 401);
    EXPECT_EQ(status_of({"POST", "/echo", {{"Authorization", "bearer secret"}}}), 200);
    for (const char* wrong : {"Bearer secre", "Bearer secrets", "Bearer", "secret", "Basic secret"}) {
        EXPECT_EQ(status_of({"POST", "/echo", {{"Authorization", wrong}}}), 401) << wrong;
    }
}

TEST_F(HttpServer, TellsAHandlerThatItsClientLeft) {
    start();
    hold().close();
    ASSERT_TRUE(loop->eventually([&] { return disconnects == 1; }));

    RawClient streaming = hold();
    loop->run([&] { held.back().send_event("one"); });
    streaming.read_through("one");
    streaming.close();
    ASSERT_TRUE(loop->eventually([&] { return disconnects == 2; }));

    const RawClient cut_off = hold();
    loop->run([&] {
        loop->server.reset();
        EXPECT_EQ(disconnects, 3);
        for (Reply& reply : held) reply.send_event("nobody hears this");
    });
}

TEST_F(HttpServer, GathersEventsWhileAWriteIsInFlight) {
    start();
    RawClient client = hold();
    loop->run([&] {
        for (const char* data : {"a", "b", "c"}) held.back().send_event(data);
        held.back().end_events();
    });
    EXPECT_THAT(client.read_through("\r\n\r\n"), HasSubstr("text/event-stream"));
    EXPECT_EQ(client.read_through("0\r\n\r\n"), "9\r\ndata: a\n\n\r\n12\r\ndata: b\n\ndata: c\n\n\r\n0\r\n\r\n");
    client.send("GET /health HTTP/1.1\r\n\r\n");
    EXPECT_THAT(client.read_through("fine"), StartsWith("HTTP/1.1 200"));
}

TEST_F(HttpServer, StreamsWithoutChunksToHttp10) {
    start();
    RawClient client = hold("1.0");
    loop->run([&] { held.back().send_event("a"); });
    loop->run([&] { held.back().end_events(); });
    EXPECT_THAT(client.read_to_end(), EndsWith("\r\n\r\ndata: a\n\n"));
}

TEST_F(HttpServer, DropsAReaderThatFallsBehindAndServesOthers) {
    start({.max_backlog_bytes = 64 << 10, .write_timeout = 1h});
    const RawClient stalled = hold();
    EXPECT_TRUE(loop->eventually([&] {
        held.back().send_event(std::string(32 << 10, 'x'));
        return disconnects == 1;
    }));
    EXPECT_EQ(status_of({.path = "/health"}), 200);
}

TEST_F(HttpServer, DropsAReaderThatStalls) {
    start({.write_timeout = 50ms});
    const RawClient stalled = hold();
    loop->run([&] { held.back().send_event(std::string(32 << 20, 'x')); });
    EXPECT_TRUE(loop->eventually([&] { return disconnects == 1; }));
}

TEST_F(HttpServer, NeverPassesOffADroppedReplyAsASuccess) {
    start();
    RawClient unanswered = hold();
    RawClient streaming = hold();
    loop->run([&] {
        held.back().send_event("a");
        held.clear();
    });
    EXPECT_THAT(unanswered.read_through("}}"), StartsWith("HTTP/1.1 500"));
    EXPECT_THAT(streaming.read_to_end(), EndsWith("data: a\n\n\r\n"));
}

TEST_F(HttpServer, AcceptsAgainAfterRunningOutOfDescriptors) {
    start();
    RawClient client;
    rlimit usual{};
    getrlimit(RLIMIT_NOFILE, &usual);
    const rlimit none{0, usual.rlim_max};
    ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &none), 0);
    client.connect(port);
    client.send("GET /hold HTTP/1.1\r\n\r\n");
    std::this_thread::sleep_for(100ms);
    loop->run([&] { EXPECT_TRUE(held.empty()); });
    setrlimit(RLIMIT_NOFILE, &usual);
    EXPECT_TRUE(loop->eventually([&] { return held.size() == 1; }));
}

TEST(ErrorResponse, TellsClientsWhenToTryAgain) {
    EXPECT_EQ(error_response({Errc::would_block, "full"}).status, 429);
    EXPECT_EQ(find_header(error_response({Errc::would_block, "full"}).headers, "Retry-After"), "1");
    EXPECT_EQ(error_response({Errc::unavailable, "gone"}).status, 503);
    EXPECT_EQ(find_header(error_response({Errc::invalid_argument, "bad"}).headers, "Retry-After"), std::nullopt);
}

}  // namespace
}  // namespace baton::http::testing
