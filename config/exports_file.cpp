#include "config/exports_file.h"

#include <fmt/format.h>
#include <rdmarpc/error.h>

#include <charconv>
#include <sstream>

#include "config/text_file.h"
#include "proto/text.h"

namespace rdmarpc::config {
namespace {

constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

[[noreturn]] void refuse_line(const std::string& place, std::string_view why) {
  throw Exception({ErrorKind::kInvalid, fmt::format("{}: {}", place, why)});
}

/// Turns \040 and its like into bytes.
std::string unescaped(std::string_view word) {
  std::string text;
  for (; !word.empty(); word.remove_prefix(1)) {
    const std::string_view digits = word.substr(1, 3);
    std::uint8_t byte = 0;
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), byte, 8);
    const bool is_escape = word[0] == '\\' && error == std::errc() && end == digits.begin() + 3;
    text += is_escape ? static_cast<char>(byte) : word[0];
    if (is_escape) word.remove_prefix(3);
  }
  return text;
}

/// Adds a line's words, up to a comment. Returns whether the next line continues it.
bool add_words(std::string_view line, const std::string& place, std::vector<std::string>& words) {
  line = line.substr(0, line.find_last_not_of(" \t\r") + 1);
  bool continues = line.ends_with('\\');
  if (continues) line.remove_suffix(1);
  std::string word;
  bool is_quoted = false;
  for (const char c : line) {
    if (c == '#' && word.empty() && !is_quoted) {
      continues = false;
      break;
    }
    if (c == '"') {
      is_quoted = !is_quoted;
    } else if (is_quoted || (c != ' ' && c != '\t')) {
      word += c;
    } else if (!word.empty()) {
      words.push_back(unescaped(std::exchange(word, {})));
    }
  }
  if (is_quoted) refuse_line(place, "a quote is not closed");
  if (!word.empty()) words.push_back(unescaped(word));
  return continues;
}

void add_options(const std::string& list, std::vector<std::string>& options) {
  std::istringstream parts(list);
  for (std::string option; std::getline(parts, option, ',');) {
    if (!option.empty()) options.push_back(option);
  }
}

void add_entries(const std::vector<std::string>& words, const std::string& place,
                 std::vector<ExportsEntry>& entries) {
  if (words.empty()) return;
  if (!words[0].starts_with('/'))
    refuse_line(place, in_quotes(words[0]) + " is not an absolute path");
  ExportsEntry defaults{place, words[0], "", {}};
  const std::size_t before = entries.size();
  for (std::size_t i = 1; i < words.size(); ++i) {
    const std::string& word = words[i];
    if (word.starts_with('-')) {
      add_options(word.substr(1), defaults.options);
      continue;
    }
    const std::size_t open = word.find('(');
    if (word.find(')') != (open == std::string::npos ? open : word.size() - 1))
      refuse_line(place, in_quotes(word) + " is not CLIENT(OPTION,...), without spaces");
    entries.push_back(defaults);
    entries.back().client = word.substr(0, open);
    if (open != std::string::npos)
      add_options(word.substr(open + 1, word.size() - open - 2), entries.back().options);
  }
  if (entries.size() == before) entries.push_back(defaults);
}

}  // namespace

std::vector<ExportsEntry> read_exports_file(const std::string& path) {
  const std::string text = text_of(path);
  std::istringstream lines(
      text.substr(text.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0));
  std::vector<ExportsEntry> entries;
  std::vector<std::string> words;
  std::string place;
  int number = 0;
  for (std::string line; std::getline(lines, line);) {
    ++number;
    if (words.empty()) place = fmt::format("{}:{}", printable(path), number);
    if (line.find('\r') < line.find_last_not_of('\r') &&
        line.find_first_not_of('\r') != std::string::npos)
      refuse_line(place, "its lines end in a carriage return alone; save it with Unix line ends");
    if (!add_words(line, place, words)) add_entries(std::exchange(words, {}), place, entries);
  }
  add_entries(words, place, entries);
  return entries;
}

}  // namespace rdmarpc::config
