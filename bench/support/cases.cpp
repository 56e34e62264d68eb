#include <bench/support/cases.hpp>

#include <algorithm>
#include <cctype>
#include <map>
#include <sstream>

namespace kronkit::bench {
namespace {

constexpr const char* digits = "0123456789";

}  // namespace

bool bench_case::has(const std::string& flag) const { return std::count(flags.begin(), flags.end(), flag) != 0; }

std::vector<index_t> bench_case::shape(std::size_t i) const {
  std::istringstream word(sizes.at(i).substr(sizes.at(i).find_first_of(digits)));
  std::vector<index_t> numbers;
  for (std::string number; std::getline(word, number, 'x');) {
    numbers.push_back(std::stoll(number));
  }
  return numbers;
}

std::string embedded_cases(const std::string& suite) {
  const std::map<std::string, const char*> lists = {
#include <case_lists.inc>
  };
  return lists.at(suite);
}

std::vector<bench_case> parse_cases(const std::string& suite, const std::string& text) {
  const std::string heading = "# group ";
  std::vector<bench_case> cases;
  std::string group = "ungrouped";
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    if (line.rfind(heading, 0) == 0) {
      group = line.substr(heading.size(), line.find(':') - heading.size());
    } else if (!line.empty() && line.front() != '#') {
      bench_case next{suite, group, line, {}, {}, {}};
      std::istringstream words(line);
      words >> next.type;
      for (std::string word; words >> word;) {
        (std::islower(word.front()) != 0 ? next.flags : next.sizes).push_back(word);
      }
      cases.push_back(next);
    }
  }
  return cases;
}

std::vector<const suite*>& suite::all() {
  static std::vector<const suite*> suites;
  return suites;
}

}  // namespace kronkit::bench
