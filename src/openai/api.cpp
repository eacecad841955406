#include "openai/api.hpp"

#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/thread_pool.hpp>
#include <boost/url/pct_string_view.hpp>
#include <ctime>
#include <format>
#include <unordered_map>

#include "http/error_response.hpp"
#include "openai/answer.hpp"
#include "openai/job.hpp"
#include "openai/json_text.hpp"

namespace baton::openai {
namespace {

/// With two, one long prompt does not hold up the short ones behind it.
constexpr std::size_t preparing_threads = 2;
constexpr std::size_t max_preparing_requests = 8192;
constexpr std::size_t max_preparing_bytes = 256 << 20;
constexpr std::string_view model_path = "/v1/models/";

/// A request from its arrival to the end of its reply.
struct Completion {
    http::Reply reply;
    std::shared_ptr<const ServedModel> model;
    std::shared_ptr<int> alive = std::make_shared<int>();  ///< Lets a preparing thread see that the client has gone.
    std::optional<Answer> answer;
    generation::Ticket ticket;
};

OrRefusal<Job> prepare_or_refuse(Endpoint endpoint, std::string_view body, const ServedModel& model) try {
    return prepare_job(endpoint, body, model);
} catch (const std::bad_alloc&) {
    return std::unexpected(http::error_response({Errc::exhausted, "the server has no memory left for this request"}));
}

}  // namespace

class Api::State : public std::enable_shared_from_this<State> {
public:
    State(boost::asio::io_context& io, generation::Generator& generator) : io_(io), generator_(generator) {}

    ~State() {
        for (auto& [id, completion] : completions_) {
            const Error error{Errc::unavailable, "the server is shutting down"};
            if (completion.answer) completion.answer->take(error);
            completion.reply.send(http::error_response(error));
        }
        completions_.clear();
        pool_.stop();
        pool_.join();
    }

    void serve(std::shared_ptr<const ServedModel> model) {
        model_ = std::move(model);
        served_since_ = std::time(nullptr);
    }

    /// The server may outlive this, so its handlers hold it weakly.
    http::Handler handler(void (State::*handle)(http::Request, http::Reply)) {
        return [weak = weak_from_this(), handle](http::Request request, http::Reply reply) {
            const auto self = weak.lock();
            if (self && self->model_) return (*self.*handle)(std::move(request), std::move(reply));
            reply.send(http::error_response({Errc::unavailable, "no model is being served yet; try again shortly"}));
        };
    }

    // NOLINTNEXTLINE(performance-unnecessary-value-param): every handler has this signature.
    void describe_models(http::Request request, http::Reply reply) {
        std::string json = R"({"id":)";
        append_string(json, model_->name);
        json += std::format(R"(,"object":"model","created":{},"owned_by":"baton","max_model_len":{}}})", served_since_,
                            model_->context_limit);
        if (!request.path.starts_with(model_path))
            return reply.send({.body = R"({"object":"list","data":[)" + json + "]}"});
        const std::string encoded = request.path.substr(model_path.size());
        const auto checked = boost::urls::make_pct_string_view(encoded);
        const std::string name = checked ? checked->decode() : encoded;
        reply.send(model_->answers_to(name) ? http::Response{.body = json} : unknown_model(name, *model_));
    }

    template <Endpoint endpoint>
    void complete(http::Request request, http::Reply reply) {
        const std::size_t bytes = request.body.size();
        if (preparing_requests_ >= max_preparing_requests || preparing_bytes_ + bytes > max_preparing_bytes) {
            return reply.send(http::error_response({Errc::would_block, "too many prompts are waiting to be read"}));
        }
        ++preparing_requests_;
        preparing_bytes_ += bytes;
        const std::uint64_t id = next_id_++;
        Completion& completion = completions_.try_emplace(id, std::move(reply), model_).first->second;
        completion.reply.on_disconnect([this, id] { finish(id); });

        boost::asio::post(pool_, [&io = io_, weak = weak_from_this(), alive = std::weak_ptr(completion.alive),
                                  model = model_, body = std::move(request.body), id, bytes] {
            OrRefusal<Job> job;
            if (!alive.expired()) job = prepare_or_refuse(endpoint, body, *model);
            boost::asio::post(io, [weak, id, bytes, job = std::move(job)]() mutable {
                if (const auto self = weak.lock()) self->start(id, bytes, std::move(job));
            });
        });
    }

private:
    void start(std::uint64_t id, std::size_t bytes, OrRefusal<Job> job) {
        --preparing_requests_;
        preparing_bytes_ -= bytes;
        const auto found = completions_.find(id);
        if (found == completions_.end()) return;
        Completion& completion = found->second;
        if (job && completion.model != model_) {
            job = std::unexpected(
                http::error_response({Errc::unavailable, "the model has just been replaced; try again"}));
        }
        if (!job) {
            completion.reply.send(job.error());
            completions_.erase(found);
            return;
        }
        Answer& answer = completion.answer.emplace(*job, completion.model, completion.reply);
        completion.ticket =
            generator_.generate(std::move(job->request), [this, id, &answer](const generation::Event& event) {
                if (answer.take(event)) finish(id);
            });
    }

    /// Takes `id` by value, as ending a request may destroy the callback that held it.
    void finish(std::uint64_t id) { completions_.erase(id); }

    boost::asio::io_context& io_;
    generation::Generator& generator_;
    std::shared_ptr<const ServedModel> model_;
    std::time_t served_since_ = 0;
    std::unordered_map<std::uint64_t, Completion> completions_;
    std::uint64_t next_id_ = 0;
    std::size_t preparing_requests_ = 0;
    std::size_t preparing_bytes_ = 0;
    boost::asio::thread_pool pool_{preparing_threads};
};

Api::Api(boost::asio::io_context& io, http::Server& server, generation::Generator& generator)
    : state_(std::make_shared<State>(io, generator)) {
    server.route("POST", "/v1/completions", state_->handler(&State::complete<Endpoint::completions>));
    server.route("POST", "/v1/chat/completions", state_->handler(&State::complete<Endpoint::chat>));
    server.route("GET", "/v1/models", state_->handler(&State::describe_models));
    server.route("GET", std::string(model_path) + '*', state_->handler(&State::describe_models));
}

Api::~Api() = default;

void Api::serve(std::shared_ptr<const ServedModel> model) { state_->serve(std::move(model)); }

}  // namespace baton::openai
