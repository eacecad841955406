#pragma once

#include <memory>

#include "generation/observer.hpp"
#include "generation/two_steps.hpp"
#include "http/server.hpp"
#include "openai/image_sources.hpp"
#include "openai/served_model.hpp"

namespace baton::openai {

/// Serves the routes of docs/http-api.md. It has threads of its own, which parse, render, tokenise and fetch images.
/// Destroying it ends its requests; that must come before the generator's end, and `io`'s. I/O thread only,
/// or any one thread while `io` is not running.
class Api {
public:
    /// Without `steps`, it refuses to do one step of a request.
    Api(boost::asio::io_context& io, http::Server& server, generation::Generator& generator, ImageSources images = {},
        generation::TwoSteps* steps = nullptr);
    Api(const Api&) = delete;
    Api& operator=(const Api&) = delete;
    ~Api();

    /// Sets the model for requests from now on. While there is none they are answered 503.
    void serve(std::shared_ptr<const ServedModel> model);

    /// Shows `observer`, which must outlive this, every completion and chat from now on.
    void report_to(generation::Observer& observer);

private:
    class State;
    std::shared_ptr<State> state_;
};

}  // namespace baton::openai
