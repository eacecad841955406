#include "openai/images.hpp"

#include <openssl/sha.h>

#include <array>

#include "base/base64.hpp"
#include "base/error.hpp"
#include "base/random.hpp"
#include "http/error_response.hpp"
#include "model/image_file.hpp"
#include "model/projector.hpp"
#include "openai/image_download.hpp"
#include "openai/prompt.hpp"

namespace baton::openai {
namespace {

using generation::Token;

constexpr std::size_t max_images = 64;
/// These two are for all of a request's images together.
constexpr std::size_t max_download_bytes = 32 << 20;
constexpr std::chrono::seconds download_time{10};

Result<std::string> read_data_url(std::string_view url) {
    const std::size_t comma = url.find(',');
    if (comma == std::string_view::npos || !url.substr(0, comma).ends_with(";base64")) {
        return fail(Errc::invalid_argument, "the image's URL must be like data:image/png;base64,...");
    }
    auto file = from_base64(url.substr(comma + 1));
    if (!file) return fail(Errc::invalid_argument, "the image's URL does not hold valid base64");
    return std::move(*file);
}

/// The tokens of its tiles spell out the file's hash, so whatever compares prompts compares their images too.
Result<> append_image(generation::Request& request, std::string file, const ImageSources& sources) {
    BATON_LET(size, model::read_image_size(file));
    BATON_LET(layout, sources.lay_out(size));
    std::array<Token, SHA256_DIGEST_LENGTH / sizeof(Token)> hash{};
    SHA256(reinterpret_cast<const unsigned char*>(file.data()), file.size(),
           reinterpret_cast<unsigned char*>(hash.data()));

    const auto start = static_cast<std::uint32_t>(request.prompt.size());
    for (generation::Tile& tile : layout.tiles) {
        for (std::uint32_t at = tile.begin; at < tile.end; ++at)
            layout.tokens.at(at) = hash[at % hash.size()] | INT32_MIN;
        tile.begin += start;
        tile.end += start;
    }
    request.prompt.append_range(layout.tokens);
    request.images.push_back({std::move(file), std::move(layout.tiles)});
    return {};
}

}  // namespace

std::string ChatImages::add(Fields& part) {
    const json::value* source = part.any("image_url");
    if (source == nullptr) part.refuse("image_url", "is required");
    if (parts_.size() == max_images)
        part.refuse("image_url", std::format("is more than the {} images allowed", max_images));
    if (source == nullptr || parts_.size() == max_images) return "";

    Fields image(*source, part.path_of("image_url"));
    const auto url = image.text("url");
    if (!url) image.refuse("url", "is required");
    // The projector decides how closely it looks.
    image.ignore({"detail"});
    part.include(image.finish());
    return parts_
        .emplace_back(std::format("<{}{}>", random_id(), random_id()), image.path_of("url"),
                      std::string(url.value_or("")))
        .word;
}

OrRefusal<> ChatImages::fill(generation::Request& request, std::string_view text, const ServedModel& model,
                             const ImageSources& sources) const {
    if (!sources.lay_out) return refusal(parts_.front().param, model::no_projector().message);
    const Time deadline = Clock::now() + download_time;
    std::size_t downloaded = 0;
    const auto append = [&](std::string_view url) -> Result<> {
        const bool is_data = url.starts_with("data:");
        BATON_LET(file,
                  is_data ? read_data_url(url)
                          : download_image(std::string(url), sources.hosts, max_download_bytes - downloaded, deadline));
        if (!is_data) downloaded += file.size();
        return append_image(request, std::move(file), sources);
    };
    for (const Part& image : parts_) {
        const std::size_t at = text.find(image.word);
        if (at == std::string_view::npos || text.find(image.word, at + 1) != std::string_view::npos) {
            return refusal(image.param, "the model's chat template does not show this image once, and in its order");
        }
        BATON_LET(before, tokenize(text.substr(0, at), "messages", model.context_limit, model));
        request.prompt.append_range(before);
        text.remove_prefix(at + image.word.size());
        if (request.prompt.size() > model.context_limit) return prompt_too_long("messages", model.context_limit);
        if (const auto added = append(image.url); !added) {
            return std::unexpected(http::error_response(added.error(), image.param));
        }
    }
    BATON_LET(rest, tokenize(text, "messages", model.context_limit, model));
    request.prompt.append_range(rest);
    return {};
}

}  // namespace baton::openai
