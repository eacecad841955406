#include "openai/lark.hpp"

#include <format>

namespace baton::openai {
namespace {

class LarkWriter {
public:
    LarkWriter(const AnswerShape& shape, const model::Vocabulary& vocabulary)
        : shape_(shape), markup_(shape.layout.markup), vocabulary_(vocabulary) {}

    std::string write() && {
        rule("TEXT", R"(/(.|\n)*/)");
        rule("SPACE", R"(/[ \n]{1,4}/)");
        rule("start", thought() + " answer");
        if (!shape_.content.empty()) rule("content", std::format("%json {}", shape_.content));
        rule("answer", shape_.arguments.empty() ? "content" : answer_with_tools());
        return std::move(text_);
    }

private:
    void rule(std::string_view name, std::string_view body) { text_.append(name).append(": ").append(body) += '\n'; }

    /// A special token has no text for a grammar to match, so it goes by its number.
    [[nodiscard]] std::string marker(std::string_view name) const {
        std::string items;
        for (const model::Token token : vocabulary_.tokenize(name).value_or(std::vector<model::Token>())) {
            if (!vocabulary_.is_special(token)) continue;
            const std::string_view piece = vocabulary_.piece(token);
            const std::size_t start = name.find(piece);
            if (start > 0) items += std::format(R"("{}" )", name.substr(0, start));
            items += std::format("<[{}]> ", token);
            name.remove_prefix(std::min(name.size(), start + piece.size()));
        }
        return std::format("({})", name.empty() ? items : std::format(R"({}"{}")", items, name));
    }

    /// Any text, up to and including the first `name`.
    void text_through(std::string_view rule_name, std::string_view name) {
        const std::string end = marker(name);
        rule(std::format("{}{}", rule_name, end.contains("<[") ? "" : "[lazy]"), "TEXT " + end);
    }

    std::string thought() {
        if (shape_.layout.thinking == Thinking::never) return "";
        text_through("thought", markup_.thought_close);
        if (shape_.layout.thinking == Thinking::begun) return "thought SPACE?";
        return std::format("({} thought SPACE?)?", marker(markup_.thought_open));
    }

    std::string answer_with_tools() {
        rule("calls", calls());
        const std::string open = marker(markup_.call_open);
        const bool is_llama = markup_.call_form == CallForm::llama;
        std::string only_calls =
            is_llama ? std::format("{}? calls", open) : std::format("{0} calls (SPACE? {0} calls)*", open);
        if (shape_.must_call) return only_calls;
        if (!shape_.content.empty()) return only_calls + " | content";
        if (is_llama) return std::format(R"(SPACE? {} | /\s*[^{{\s](.|\n)*/)", only_calls);
        text_through("lead", markup_.call_open);
        return "(lead calls)* TEXT";
    }

    /// What follows the opening marker.
    std::string calls() {
        rule("COMMA", std::format("/{}/", json_comma));
        rule("COLON", std::format("/{}/", json_colon));
        rule("ID", std::format("/[a-zA-Z0-9]{{{}}}/", mistral_id_length));
        std::string choices;
        for (std::size_t place = 0; place < shape_.arguments.size(); ++place) {
            choices += std::format("{}{} %json {}", place == 0 ? "" : " | ", naming(shape_.layout.tools[place]),
                                   shape_.arguments[place]);
        }
        rule("call", choices);
        switch (markup_.call_form) {
            case CallForm::mistral_named: return "call";
            case CallForm::llama: return R"("{" "\"name\"" COLON call "}")";
            case CallForm::hermes:
                return R"(SPACE? "{" "\"name\"" COLON call "}" SPACE? )" + marker(markup_.call_close);
            case CallForm::mistral_list: break;
        }
        rule("QUOTED_ID", R"("\"" ID "\"")");
        rule("item", R"("{" "\"name\"" COLON call (COMMA "\"id\"" COLON QUOTED_ID)? "}")");
        return R"(SPACE? "[" item (COMMA item)* "]")";
    }

    /// From a tool's name up to its arguments.
    [[nodiscard]] std::string naming(std::string_view tool) const {
        if (markup_.call_form == CallForm::mistral_named) {
            return std::format(R"("{}" ({} ID)? {})", tool, marker(mistral_id_marker),
                               marker(mistral_arguments_marker));
        }
        return std::format(R"("\"{}\"" COMMA "\"{}\"" COLON)", tool,
                           markup_.call_form == CallForm::llama ? "parameters" : "arguments");
    }

    const AnswerShape& shape_;
    const Markup& markup_;
    const model::Vocabulary& vocabulary_;
    std::string text_;
};

}  // namespace

std::string write_lark(const AnswerShape& shape, const model::Vocabulary& vocabulary) {
    return LarkWriter(shape, vocabulary).write();
}

}  // namespace baton::openai
