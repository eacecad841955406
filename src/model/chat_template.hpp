#pragma once

#include <boost/json/fwd.hpp>
#include <filesystem>
#include <memory>
#include <mutex>
#include <string>

#include "base/clock.hpp"
#include "base/environment.hpp"
#include "baton/result.hpp"
#include "model/vocabulary.hpp"

namespace baton::model {

class TemplateProcess;

struct ChatTemplateOptions {
    std::filesystem::path python = environment::python();
    Duration timeout = std::chrono::seconds(10);  ///< For one conversation.
    Duration start_timeout = std::chrono::seconds(30);
};

/// A model's Jinja chat template, rendered by Jinja2's sandbox in a child process that is replaced if it dies or hangs.
/// Any thread but the I/O thread, as calls block and take turns.
class ChatTemplate {
public:
    /// Starts the process without waiting for it. If that fails, each call says why, and tries again.
    explicit ChatTemplate(std::shared_ptr<const Vocabulary> vocabulary, ChatTemplateOptions options = {});
    ~ChatTemplate();

    /// Waits until the template is compiled. Errc::invalid_argument if the model has none.
    Result<> wait_until_ready();

    /// The prompt, for Vocabulary::tokenize. `variables` holds `messages`, `add_generation_prompt` and whatever else
    /// the template reads; special-token text in them stays text. Errc::invalid_argument if the template rejects them.
    Result<std::string> render(const boost::json::object& variables);

private:
    Result<> start();
    Result<> ensure_ready();

    std::shared_ptr<const Vocabulary> vocabulary_;
    ChatTemplateOptions options_;
    std::mutex mutex_;
    std::unique_ptr<TemplateProcess> process_;
    bool compiled_ = false;
};

}  // namespace baton::model
