#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "openai/fields.hpp"

namespace baton::openai {

/// The images of one chat. A chat template sees a random word in the place of each, which no client can write.
class ChatImages {
public:
    /// Reads a part of type "image_url", and returns its word.
    std::string add(Fields& part);

    [[nodiscard]] bool empty() const { return parts_.empty(); }

    /// Sets the request's prompt and images from the template's text. It may wait for hosts and for a worker.
    OrRefusal<> fill(generation::Request& request, std::string_view text, const ServedModel& model,
                     const ImageSources& sources) const;

private:
    struct Part {
        std::string word;
        std::string param;
        std::string url;
    };

    std::vector<Part> parts_;
};

}  // namespace baton::openai
