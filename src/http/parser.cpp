#include "http/parser.hpp"

#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/basic_dynamic_body.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <limits>
#include <optional>

#include "base/error.hpp"
#include "http/error_response.hpp"

namespace baton::http {
namespace {

namespace beast = boost::beast;
using ParseError = beast::http::error;

constexpr std::uint32_t max_response_header_bytes = 64 << 10;

void append(beast::flat_buffer& buffer, std::string_view bytes) {
    buffer.commit(boost::asio::buffer_copy(buffer.prepare(bytes.size()), boost::asio::buffer(bytes)));
}

/// Has `parser` take one step, and says whether it could. A line that never ends counts as too long a header.
template <class Parser>
std::expected<bool, beast::error_code> step(Parser& parser, beast::flat_buffer& input, std::size_t max_line_bytes) {
    if (input.size() == 0) return false;
    beast::error_code error;
    input.consume(parser.put(input.data(), error));
    if (!error) return true;
    if (error != ParseError::need_more) return std::unexpected(error);
    if (input.size() > max_line_bytes) return std::unexpected(beast::error_code(ParseError::header_limit));
    return false;
}

Headers copy_headers(const beast::http::fields& fields) {
    Headers headers;
    for (const auto& field : fields) headers.push_back({field.name_string(), field.value()});
    return headers;
}

}  // namespace

struct RequestParser::State {
    std::uint32_t max_header_bytes;
    std::size_t max_body_bytes;
    beast::flat_buffer input;
    std::optional<beast::http::request_parser<beast::http::string_body>> parser;
    Request request;
    Framing framing;

    void take_head() {
        const auto& head = parser->get();
        const std::string_view target = head.target();
        request = {head.method_string(), std::string(target.substr(0, target.find('?'))), copy_headers(head)};
        framing = {.has_body = !parser->is_done(), .is_http_1_1 = head.version() >= 11};
        framing.keep_alive = framing.is_http_1_1 && parser->keep_alive();
    }

    [[nodiscard]] Response refusal(const beast::error_code& error) const {
        if (error == ParseError::body_limit) {
            return error_response(413, std::format("the request's body is longer than {} bytes", max_body_bytes));
        }
        if (error == ParseError::header_limit) {
            return error_response(431, std::format("the request's headers are longer than {} bytes", max_header_bytes));
        }
        return error_response(400, "the request is not valid HTTP: " + error.message());
    }
};

RequestParser::RequestParser(std::uint32_t max_header_bytes, std::size_t max_body_bytes)
    : state_(std::make_unique<State>(max_header_bytes, max_body_bytes)) {}
RequestParser::~RequestParser() = default;

void RequestParser::feed(std::string_view bytes) { append(state_->input, bytes); }
std::size_t RequestParser::buffered_bytes() const { return state_->input.size(); }
Request& RequestParser::request() { return state_->request; }
Framing RequestParser::framing() const { return state_->framing; }

std::expected<Parsed, Response> RequestParser::next() {
    auto& parser = state_->parser;
    if (!parser) {
        parser.emplace();
        parser->header_limit(state_->max_header_bytes);
        parser->body_limit(state_->max_body_bytes);
    }
    while (!parser->is_done()) {
        const bool had_head = parser->is_header_done();
        const auto moved = step(*parser, state_->input, state_->max_header_bytes);
        if (!moved) return std::unexpected(state_->refusal(moved.error()));
        if (!*moved) return Parsed::nothing;
        if (!had_head && parser->is_header_done()) {
            state_->take_head();
            return Parsed::head;
        }
    }
    state_->request.body = std::move(parser->get().body());
    parser.reset();
    return Parsed::all;
}

struct ResponseParser::State {
    beast::flat_buffer input;
    std::optional<beast::http::response_parser<beast::http::basic_dynamic_body<beast::flat_buffer>>> parser;
    bool ended = false;

    void restart() {
        parser.emplace();
        parser->header_limit(max_response_header_bytes);
        parser->body_limit(std::numeric_limits<std::uint64_t>::max());
    }

    Result<Parsed> at_end_of_stream() {
        if (parser->is_header_done() && parser->need_eof()) {
            beast::error_code error;
            parser->put_eof(error);
            if (!error) return Parsed::all;
        }
        return fail(Errc::unavailable, "the connection closed before the response was complete");
    }
};

ResponseParser::ResponseParser() : state_(std::make_unique<State>()) { state_->restart(); }
ResponseParser::~ResponseParser() = default;

void ResponseParser::feed(std::string_view bytes) { append(state_->input, bytes); }
void ResponseParser::feed_end_of_stream() { state_->ended = true; }

Result<Parsed> ResponseParser::next() {
    auto& parser = state_->parser;
    parser->get().body().clear();
    while (!parser->is_done()) {
        const bool had_head = parser->is_header_done();
        const auto moved = step(*parser, state_->input, max_response_header_bytes);
        if (!moved) return fail(Errc::protocol, "the response is not valid HTTP: {}", moved.error().message());
        if (!body_piece().empty()) return Parsed::body;
        if (!*moved) return state_->ended ? state_->at_end_of_stream() : Parsed::nothing;
        if (had_head || !parser->is_header_done()) continue;
        const unsigned status = parser->get().result_int();
        if (status >= 200 || status == 101) return Parsed::head;
        state_->restart();
    }
    return Parsed::all;
}

Response ResponseParser::head() const {
    const auto& head = state_->parser->get();
    return {.status = head.result_int(),
            .content_type = head[beast::http::field::content_type],
            .headers = copy_headers(head)};
}

std::string_view ResponseParser::body_piece() const {
    const auto bytes = state_->parser->get().body().cdata();
    return {static_cast<const char*>(bytes.data()), bytes.size()};
}

std::string status_line(unsigned status) {
    const std::string_view reason = beast::http::obsolete_reason(beast::http::int_to_status(status));
    return std::format("HTTP/1.1 {} {}\r\n", status, reason);
}

}  // namespace baton::http
