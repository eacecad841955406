#pragma once

#include <cstddef>
#include <cstdint>
#include <expected>
#include <memory>
#include <string>
#include <string_view>

#include "baton/result.hpp"
#include "http/message.hpp"

// Beast's parsers, behind interfaces that compile quickly. They do no I/O.
namespace baton::http {

enum class Parsed : std::uint8_t {
    nothing,  ///< More bytes are needed.
    head,     ///< The first line and the headers are complete.
    body,     ///< A piece of a response's body is ready.
    all,      ///< The message is complete.
};

/// What a request's head says about the connection.
struct Framing {
    bool has_body = false;
    bool keep_alive = false;
    bool is_http_1_1 = true;  ///< HTTP/1.0 has no chunks and no 100 Continue.
};

/// Parses one request after another.
class RequestParser {
public:
    RequestParser(std::uint32_t max_header_bytes, std::size_t max_body_bytes);
    ~RequestParser();

    void feed(std::string_view bytes);
    [[nodiscard]] std::size_t buffered_bytes() const;

    /// Gives `head` and then `all` for each request. Bad input gives the answer to it, and ends the stream.
    std::expected<Parsed, Response> next();

    /// These two are valid from `head` on. At `all` the request has its body, and may be moved from.
    Request& request();
    [[nodiscard]] Framing framing() const;

private:
    struct State;
    std::unique_ptr<State> state_;
};

/// Parses one response, skipping interim ones other than 101.
class ResponseParser {
public:
    ResponseParser();
    ~ResponseParser();

    void feed(std::string_view bytes);
    void feed_end_of_stream();

    /// Gives `head`, any number of `body`, and then `all`.
    Result<Parsed> next();

    [[nodiscard]] Response head() const;

    /// Valid until the following call of next().
    [[nodiscard]] std::string_view body_piece() const;

private:
    struct State;
    std::unique_ptr<State> state_;
};

/// Such as "HTTP/1.1 404 Not Found\r\n".
std::string status_line(unsigned status);

}  // namespace baton::http
