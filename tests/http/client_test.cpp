#include "http/client.hpp"

#include <boost/asio/ip/tcp.hpp>
#include <future>

#include "http/server_fixture.hpp"

namespace baton::http::testing {
namespace {

using namespace std::chrono_literals;
using ::testing::HasSubstr;

class HttpClient : public ServerFixture {
protected:
    void SetUp() override { start({.api_key = "secret"}); }

    void TearDown() override {
        loop->run([&] { call = {}; });
        ServerFixture::TearDown();
    }

    void open_stream() {
        loop->run([&] {
            call = stream(
                loop->io(), loop->url(), hold_request, patience,
                {.on_head = [&](const Response& head) { log += std::to_string(head.status); },
                 .on_body =
                     [&](std::string_view piece) {
                         log += piece;
                         if (piece.contains("quit")) call = {};
                     },
                 .on_end = [&](const Result<>& result) { log += result ? "end" : to_string(result.error().code); }});
        });
        ASSERT_TRUE(loop->eventually([&] { return held.size() == 1; }));
    }

    Result<Socket> upgrade_at(const std::string& path) {
        std::promise<Result<Socket>> promise;
        loop->run([&] {
            call = upgrade(loop->io(), loop->url(), path, patience,
                           [&](Result<Socket> socket) { promise.set_value(std::move(socket)); });
        });
        auto socket = promise.get_future().get();
        loop->run([&] { call = {}; });
        return socket;
    }

    const Request hold_request{.path = "/hold", .headers = {{"Authorization", "Bearer secret"}}};
    Call call;
    std::string log;
};

TEST_F(HttpClient, DeliversEachPieceAsItArrives) {
    open_stream();
    loop->run([&] { held.back().send_event("a"); });
    ASSERT_TRUE(loop->eventually([&] { return log == "200data: a\n\n"; }));
    loop->run([&] { held.back().end_events(); });
    EXPECT_TRUE(loop->eventually([&] { return log == "200data: a\n\nend"; }));
}

TEST_F(HttpClient, ReportsAStreamThatWasCutOff) {
    open_stream();
    loop->run([&] {
        held.back().send_event("a");
        held.clear();
    });
    EXPECT_TRUE(loop->eventually([&] { return log == "200data: a\n\nunavailable"; }));
}

TEST_F(HttpClient, FallsSilentWhenCancelledFromItsOwnCallback) {
    open_stream();
    loop->run([&] { held.back().send_event("quit"); });
    ASSERT_TRUE(loop->eventually([&] { return disconnects == 1; }));
    EXPECT_EQ(log, "200data: quit\n\n");
}

TEST_F(HttpClient, KeepsItsDeadline) {
    const auto response = loop->fetch(hold_request, 50ms);
    EXPECT_EQ(response.error().code, Errc::timed_out);
}

TEST_F(HttpClient, NamesAServerThatIsNotThere) {
    loop->run([&] { loop->server.reset(); });
    EXPECT_THAT(loop->fetch({}).error().message, HasSubstr(loop->url().to_string() + ": cannot connect"));
}

TEST_F(HttpClient, LooksUpAHostName) {
    Loop named({.host = "localhost"});
    EXPECT_EQ(named.fetch({}).value().status, 404);
}

TEST_F(HttpClient, UpgradesWithoutAKeyAndLosesNoByte) {
    std::optional<Socket> theirs;
    loop->run([&] {
        loop->server->route_upgrade(
            "/link", [&](Socket socket) { theirs.emplace(std::move(socket)).send(boost::asio::buffer("!", 1)); });
    });
    EXPECT_EQ(status_of({.path = "/link"}), 426);
    EXPECT_THAT(upgrade_at("/health").error().message, HasSubstr("answered 200"));

    Socket ours = upgrade_at("/link").value();
    loop->run([&] { loop->server.reset(); });
    char byte = 0;
    ours.receive(boost::asio::buffer(&byte, 1));
    EXPECT_EQ(byte, '!');
    ours.send(boost::asio::buffer("?", 1));
    loop->run([&] { theirs->receive(boost::asio::buffer(&byte, 1)); });
    EXPECT_EQ(byte, '?');
}

}  // namespace
}  // namespace baton::http::testing
