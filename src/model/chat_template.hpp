#pragma once

#include <boost/json/fwd.hpp>
#include <memory>
#include <string>

#include "baton/result.hpp"
#include "model/sandbox.hpp"
#include "model/vocabulary.hpp"

namespace baton::model {

/// A model's Jinja chat template, rendered by Jinja2's sandbox in a child process. Any thread but the I/O thread.
class ChatTemplate {
public:
    explicit ChatTemplate(std::shared_ptr<const Vocabulary> vocabulary, SandboxOptions options = {});

    /// Waits until the template is compiled. Errc::invalid_argument if the model has none.
    Result<> wait_until_ready();

    /// The prompt, for Vocabulary::tokenize. `variables` holds `messages`, `add_generation_prompt` and whatever else
    /// the template reads; special-token text in them stays text. Errc::invalid_argument if the template rejects them.
    Result<std::string> render(const boost::json::object& variables);

private:
    [[nodiscard]] Result<> check_present() const;

    std::shared_ptr<const Vocabulary> vocabulary_;
    Sandbox sandbox_;
};

}  // namespace baton::model
