#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "baton/result.hpp"
#include "http/message.hpp"
#include "http/sse_parser.hpp"
#include "http/url.hpp"
#include "measure/serving/results/run.hpp"
#include "measure/serving/workload/workload.hpp"

// The client's side of the OpenAI API, without any I/O.
namespace baton::measure {

/// A server, and how to ask it.
struct Target {
    http::Url url;
    std::string path;
    bool chat = false;
    std::string api_key;
    std::string model;
    std::string common_fields = "{}";  ///< A valid JSON object, whose fields go into every request.
    TokenRange token_range;
    double timeout_s = 0;
};

http::Request models_request(const Target& target);
Result<std::string> first_model(const http::Response& response);

/// Asks for the last of `turns`. `answers` are the server's to those before it.
http::Request turn_request(const Target& target, std::span<const Turn> turns, std::span<const std::string> answers);

/// Fills in a Sample from a streamed reply.
///
/// Every chunk with a choice is a token event, even with no text, as a token may be part of a character. Two are not:
/// one that only names the role, which some servers send before they read the prompt, and an empty closing one when
/// `usage` shows that every token had already come.
class ReplyReader {
public:
    explicit ReplyReader(Sample& sample) : sample_(sample) {}

    void take_status(unsigned status) { status_ = status; }

    /// `at_s` is the time since the request was sent. Returns false if the rest of the reply is of no use.
    bool take_body(std::string_view piece, double at_s);

    /// Once, last, with how the connection ended.
    void finish(const Result<>& outcome);

private:
    void take_event(std::string_view data, double at_s);

    Sample& sample_;
    http::SseParser parser_;
    unsigned status_ = 200;
    std::string refusal_;
    std::optional<double> empty_close_s_;
    bool finished_ = false;
    bool done_ = false;
};

}  // namespace baton::measure
