#pragma once

#include <cstdint>
#include <expected>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "generation/request.hpp"
#include "http/message.hpp"
#include "openai/image_sources.hpp"
#include "openai/served_model.hpp"

namespace baton::openai {

enum class Endpoint : std::uint8_t { completions, chat };

/// A value, or the response that refuses the request.
template <class T = void>
using OrRefusal = std::expected<T, http::Response>;

/// A prompt that is to be repeated in front of its answers.
struct Echo {
    std::string text;
    std::vector<generation::Token> tokens;
};

/// Which part of a request a proxy asks for.
struct Step {
    enum class Kind : std::uint8_t { both, context, generation };

    Kind kind = Kind::both;
    std::string state;
    std::optional<std::int64_t> proxy_id;
};

/// A client's request, checked and tokenised.
struct Job {
    Endpoint endpoint = Endpoint::completions;
    generation::Request options;                ///< What all of `requests` have in common.
    std::vector<generation::Request> requests;  ///< One for each prompt.
    std::vector<Echo> echoes;                   ///< One for each prompt, or none.
    Layout layout;
    Step step;
    std::vector<std::string> stops;
    bool stream = false;
    bool usage_at_end = false;  ///< These two are for streams.
    bool usage_in_each_chunk = false;
    /// If set, `requests` is empty until this has been called, while the model lives. It may wait for seconds.
    std::function<OrRefusal<>(Job&, const ImageSources&)> add_images;
};

/// Parses, renders and tokenises. It blocks, so any thread but the I/O thread.
OrRefusal<Job> prepare_job(Endpoint endpoint, std::string_view body, const ServedModel& model);

http::Response unknown_model(std::string_view asked, const ServedModel& model);

}  // namespace baton::openai
