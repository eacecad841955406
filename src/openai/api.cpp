#include "openai/api.hpp"

#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/thread_pool.hpp>
#include <boost/url/pct_string_view.hpp>
#include <ctime>
#include <format>
#include <unordered_map>

#include "http/error_response.hpp"
#include "openai/answer.hpp"
#include "openai/disaggregation.hpp"
#include "openai/job.hpp"
#include "openai/json_text.hpp"
#include "openai/request_id.hpp"
#include "openai/tokenizer_routes.hpp"

namespace baton::openai {
namespace {

/// With two, one long prompt does not hold up the short ones behind it.
constexpr std::size_t preparing_threads = 2;
/// These wait for hosts and for workers, which must not hold up text.
constexpr std::size_t image_threads = 4;
constexpr std::size_t max_preparing_requests = 8192;
constexpr std::size_t max_preparing_bytes = 256 << 20;
constexpr std::string_view model_path = "/v1/models/";

/// Two tokens, so that a hand-off has something to move.
constexpr std::string_view probe_body = R"({"prompt":[0,0],"max_tokens":1,"temperature":0})";
constexpr std::chrono::seconds probe_timeout{20};

using generation::Outcome;

/// A client that waits for its reply.
struct Caller {
    http::Reply reply;
    std::string request_id;  ///< Empty unless it wants tokens generated.
    Time arrived = Clock::now();
};

/// A request from its arrival to the end of its reply.
struct Completion : Caller {
    std::shared_ptr<const ServedModel> model;
    std::shared_ptr<int> alive = std::make_shared<int>();  ///< Lets a preparing thread see that the client has gone.
    bool prepared = false;
    std::optional<Answer> answer;
    generation::Ticket context;
    std::optional<boost::asio::steady_timer> deadline;
};

/// What a preparing thread makes of a body: the reply itself, or the work that leads to it.
using Prepared = std::variant<http::Response, Job>;
using Prepare = Prepared (*)(std::string_view body, const ServedModel& model);

template <class Step>
Prepared outcome_of(const Step& step) try {
    auto outcome = step();
    if (!outcome) return std::move(outcome).error();
    return std::move(*outcome);
} catch (const std::bad_alloc&) {
    return http::error_response({Errc::exhausted, "the server has no memory left for this request"});
}

template <auto function, auto... leading>
Prepared prepare_with(std::string_view body, const ServedModel& model) {
    return outcome_of([&] { return function(leading..., body, model); });
}

constexpr Prepare prepare_completions_job = prepare_with<prepare_job, Endpoint::completions>;
constexpr Prepare prepare_chat_job = prepare_with<prepare_job, Endpoint::chat>;

http::Response no_model() {
    return http::error_response({Errc::unavailable, "no model is being served yet; try again shortly"});
}

Caller identify(const http::Request& request, http::Reply reply, std::string_view id_prefix) {
    std::string id = request_id(request.headers, id_prefix);
    reply.add_header({std::string(request_id_header), id});
    return {std::move(reply), std::move(id)};
}

}  // namespace

class Api::State : public std::enable_shared_from_this<State> {
public:
    State(boost::asio::io_context& io, generation::Generator& generator, ImageSources images,
          generation::TwoSteps* steps)
        : io_(io), generator_(generator), steps_(steps), images_(std::move(images)) {}

    ~State() {
        for (auto& [id, completion] : completions_) {
            const Error error{Errc::unavailable, "the server is shutting down"};
            if (completion.answer) completion.answer->fail(error);
            completion.reply.send(http::error_response(error));
        }
        completions_.clear();
        pool_.stop();
        image_pool_.stop();
        pool_.join();
        image_pool_.join();
    }

    void serve(std::shared_ptr<const ServedModel> model) {
        model_ = std::move(model);
        served_since_ = std::time(nullptr);
    }

    void report_to(generation::Observer& observer) { observer_ = &observer; }

    /// The server may outlive this, so its handlers hold it weakly.
    http::Handler handler(void (State::*handle)(http::Request, http::Reply)) {
        return [weak = weak_from_this(), handle](http::Request request, http::Reply reply) {
            const auto self = weak.lock();
            if (self && self->model_) return (*self.*handle)(std::move(request), std::move(reply));
            reply.send(no_model());
        };
    }

    http::Handler completer(Prepare prepare, std::string_view id_prefix) {
        return [weak = weak_from_this(), prepare, id_prefix](http::Request request, http::Reply reply) {
            Caller caller = identify(request, std::move(reply), id_prefix);
            const auto self = weak.lock();
            if (!self) return caller.reply.send(no_model());
            if (!self->model_) return self->answer_at_once(caller, no_model());
            self->open(prepare, std::move(request.body), std::move(caller));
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

    // NOLINTNEXTLINE(performance-unnecessary-value-param): every handler has this signature.
    void describe_tokenizer(http::Request /*request*/, http::Reply reply) { reply.send(tokenizer_info(*model_)); }

    template <Prepare prepare>
    void answer(http::Request request, http::Reply reply) {
        open(prepare, std::move(request.body), {std::move(reply)});
    }

    // NOLINTNEXTLINE(performance-unnecessary-value-param): every handler has this signature.
    void probe(http::Request request, http::Reply reply) {
        const auto id =
            open(prepare_completions_job, std::string(probe_body), identify(request, std::move(reply), "probe-"));
        if (!id) return;
        auto& deadline = completions_.at(*id).deadline.emplace(io_, probe_timeout);
        deadline.async_wait([weak = weak_from_this(), id = *id](boost::system::error_code /*cancelled*/) {
            const auto self = weak.lock();
            if (!self || !self->completions_.contains(id)) return;
            const std::string message = std::format("no token came in {} s", probe_timeout.count());
            self->completions_.at(id).reply.send(http::error_response({Errc::unavailable, message}));
            self->finish(id);
        });
    }

private:
    /// With no generation. If the caller wanted one, this is a refusal.
    void answer_at_once(Caller& caller, const http::Response& response) {
        const Outcome fault = response.status < 500 ? Outcome::invalid : Outcome::failed;
        note_unserved(caller, response.status == 429 ? Outcome::overloaded : fault);
        caller.reply.send(response);
    }

    void note_unserved(const Caller& caller, Outcome outcome) {
        if (observer_ == nullptr || caller.request_id.empty()) return;
        observer_->note_unserved(caller.request_id, caller.arrived, outcome);
    }

    std::optional<std::uint64_t> open(Prepare prepare, std::string body, Caller caller) {
        const std::size_t bytes = body.size();
        if (preparing_requests_ >= max_preparing_requests || preparing_bytes_ + bytes > max_preparing_bytes) {
            answer_at_once(caller,
                           http::error_response({Errc::would_block, "too many prompts are waiting to be read"}));
            return std::nullopt;
        }
        ++preparing_requests_;
        preparing_bytes_ += bytes;
        const std::uint64_t id = next_id_++;
        Completion& completion = completions_.try_emplace(id, std::move(caller), model_).first->second;
        completion.reply.on_disconnect([this, id, &completion] {
            if (!completion.prepared) note_unserved(completion, Outcome::cancelled);
            finish(id);
        });

        prepare_on(pool_, id, bytes,
                   [prepare, body = std::move(body)](const ServedModel& model) { return prepare(body, model); });
        return id;
    }

    template <class Step>
    void prepare_on(boost::asio::thread_pool& pool, std::uint64_t id, std::size_t bytes, Step step) {
        const Completion& completion = completions_.at(id);
        boost::asio::post(pool, [&io = io_, weak = weak_from_this(), alive = std::weak_ptr(completion.alive),
                                 model = completion.model, step = std::move(step), id, bytes]() mutable {
            Prepared prepared;
            if (!alive.expired()) prepared = step(*model);
            boost::asio::post(io, [weak, id, bytes, prepared = std::move(prepared)]() mutable {
                if (const auto self = weak.lock()) self->start(id, bytes, std::move(prepared));
            });
        });
    }

    void start(std::uint64_t id, std::size_t bytes, Prepared prepared) {
        if (Job* part = std::get_if<Job>(&prepared); part != nullptr && part->add_images && completions_.contains(id)) {
            return prepare_on(image_pool_, id, bytes, [this, job = std::move(*part)](const ServedModel&) mutable {
                return outcome_of([&] {
                    return std::exchange(job.add_images, nullptr)(job, images_).transform([&] {
                        return std::move(job);
                    });
                });
            });
        }
        --preparing_requests_;
        preparing_bytes_ -= bytes;
        const auto found = completions_.find(id);
        if (found == completions_.end()) return;
        Completion& completion = found->second;
        // Workers that come and go may change the context limit, and leave the tokens as they were.
        if (std::holds_alternative<Job>(prepared) && (!model_ || completion.model->vocabulary != model_->vocabulary)) {
            prepared = http::error_response({Errc::unavailable, "the model has just been replaced; try again"});
        }
        if (const Job* job = std::get_if<Job>(&prepared)) {
            if (auto possible = check_step(*job, steps_); !possible) prepared = std::move(possible).error();
        }
        if (const auto* response = std::get_if<http::Response>(&prepared)) {
            answer_at_once(completion, *response);
            completions_.erase(found);
            return;
        }
        run(std::get<Job>(std::move(prepared)), completion, [this, id] { finish(id); });
    }

    void run(Job job, Completion& completion, const std::function<void()>& on_complete) {
        completion.prepared = true;
        job.options.id = completion.request_id;
        for (generation::Request& request : job.requests) request.id = completion.request_id;
        if (job.step.kind == Step::Kind::context) {
            completion.context = answer_context(std::move(job), *model_, *steps_, completion.reply, on_complete);
            return;
        }
        std::optional<FromContext> from_context;
        if (job.step.kind == Step::Kind::generation) from_context.emplace(*steps_, std::move(job.step.state));
        generation::Generator& generator = from_context ? *from_context : generator_;
        std::optional<generation::Observed> observed;
        if (observer_ != nullptr) observed.emplace(*observer_, completion.arrived, generator);
        completion.answer.emplace(std::move(job), completion.model, completion.reply)
            .start(observed ? *observed : generator, on_complete);
    }

    /// Takes `id` by value, as ending a request may destroy the callback that held it.
    void finish(std::uint64_t id) { completions_.erase(id); }

    boost::asio::io_context& io_;
    generation::Generator& generator_;
    generation::TwoSteps* steps_;
    generation::Observer* observer_ = nullptr;
    const ImageSources images_;
    std::shared_ptr<const ServedModel> model_;
    std::time_t served_since_ = 0;
    std::unordered_map<std::uint64_t, Completion> completions_;
    std::uint64_t next_id_ = 0;
    std::size_t preparing_requests_ = 0;
    std::size_t preparing_bytes_ = 0;
    boost::asio::thread_pool pool_{preparing_threads};
    boost::asio::thread_pool image_pool_{image_threads};
};

Api::Api(boost::asio::io_context& io, http::Server& server, generation::Generator& generator, ImageSources images,
         generation::TwoSteps* steps)
    : state_(std::make_shared<State>(io, generator, std::move(images), steps)) {
    server.route("POST", "/v1/completions", state_->completer(prepare_completions_job, "cmpl-"));
    server.route("POST", "/v1/chat/completions", state_->completer(prepare_chat_job, "chatcmpl-"));
    server.route("POST", "/tokenize", state_->handler(&State::answer<prepare_with<answer_tokenize>>));
    server.route("POST", "/detokenize", state_->handler(&State::answer<prepare_with<answer_detokenize>>));
    server.route("GET", "/tokenizer_info", state_->handler(&State::describe_tokenizer));
    server.route("GET", "/health_generate", state_->handler(&State::probe));
    server.route("GET", "/v1/models", state_->handler(&State::describe_models));
    server.route("GET", std::string(model_path) + '*', state_->handler(&State::describe_models));
}

Api::~Api() = default;

void Api::serve(std::shared_ptr<const ServedModel> model) { state_->serve(std::move(model)); }

void Api::report_to(generation::Observer& observer) { state_->report_to(observer); }

}  // namespace baton::openai
