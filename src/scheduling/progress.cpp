#include "scheduling/progress.hpp"

#include <utility>

namespace baton::scheduling {

Progress::Progress(generation::Request request) : choices_(request.choices), request_(std::move(request)) {}

bool Progress::take(const generation::Event& event) {
    if (std::holds_alternative<generation::Started>(event)) return !std::exchange(has_started_, true);
    const auto* token = std::get_if<generation::Generated>(&event);
    if (token != nullptr && token->choice < choices_.size()) {
        choices_[token->choice].tokens.push_back(token->token);
        if (token->finish) stop(token->choice);
    }
    return true;
}

void Progress::stop(std::uint32_t choice) {
    if (choice < choices_.size()) choices_[choice].is_over = true;
}

generation::Request Progress::rest() const {
    generation::Request rest = request_;
    if (!has_started_) return rest;
    rest.score_prompt = false;
    for (std::uint32_t choice = 0; choice < choices_.size(); ++choice) {
        if (!choices_[choice].is_over) rest.begun.push_back({choice, choices_[choice].tokens});
    }
    rest.choices = rest.begun.size();
    return rest;
}

}  // namespace baton::scheduling
