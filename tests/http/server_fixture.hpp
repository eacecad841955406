#pragma once

#include <gmock/gmock.h>

#include <deque>

#include "http/support/loop.hpp"
#include "http/support/raw_client.hpp"

namespace baton::http::testing {

/// A server with POST /echo, an open GET /health, and GET /hold, whose replies are left to the test.
class ServerFixture : public ::testing::Test {
protected:
    void start(const ServerOptions& options = {}) {
        loop.emplace(options);
        port = loop->url().port;
        loop->run([&] {
            Server& server = *loop->server;
            server.route("POST", "/echo",
                         [](const Request& request, Reply reply) { reply.send({.body = request.body}); });
            server.route(
                "GET", "/health", [](const Request&, Reply reply) { reply.send({.body = "fine"}); }, Access::open);
            server.route("GET", "/hold", [this](const Request&, Reply reply) {
                held.emplace_back(std::move(reply)).on_disconnect([this] { ++disconnects; });
            });
        });
    }

    void TearDown() override {
        if (loop) loop->run([&] { held.clear(); });
        loop.reset();
    }

    /// A client whose request is now the last of `held`.
    RawClient hold(std::string_view version = "1.1") {
        std::size_t before = 0;
        loop->run([&] { before = held.size(); });
        RawClient client(port);
        client.send("GET /hold HTTP/" + std::string(version) + "\r\n\r\n");
        EXPECT_TRUE(loop->eventually([&] { return held.size() > before; }));
        return client;
    }

    unsigned status_of(const Request& request) { return loop->fetch(request).value().status; }

    std::optional<Loop> loop;
    std::uint16_t port = 0;
    std::deque<Reply> held;
    int disconnects = 0;
};

}  // namespace baton::http::testing
