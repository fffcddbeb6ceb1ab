# The functions that jq has and jaq lacks, or defines differently.
#
# A definition that builds on jaq's function of the same name calls it through a `jaq_` alias,
# since the bare name would call itself. `type_name`, `nan_value`, `join_strings` and
# `write_stderr` are written in Rust, in builtins.rs.

def type: type_name;
def nan: nan_value;
def infinite: 1e1000;
def isnan: type == "number" and tojson == "null";
def isinfinite: . == infinite or . == -infinite;
def isnormal: type == "number" and (. == 0 or isnan or isinfinite | not);
def isfinite: type == "number" and (isinfinite | not);
def finites: select(isfinite);
def normals: select(isnormal);
def logb: fabs | log2 | floor;
def significand: if isnormal then . / pow(2; logb) end;
def leaf_paths: paths(scalars);
def in(container): . as $key | container | has($key);
def inside(whole): . as $part | whole | contains($part);
def @json: tojson;
def tonumber:
  first((if type == "string" then fromjson? end | numbers), error("Cannot parse \(tojson) as a number"));

def jaq_input: input;
def input: first(jaq_input, error("No more inputs"));
# `as $written` runs a write only for its effect, so that the input is passed on.
def stderr: (tojson | write_stderr) as $written | .;
def debug: (["DEBUG:", .] | tojson + "\n" | write_stderr) as $written | .;
def debug(message): [message | debug] as $written | .;
def halt_error($status):
  (if type == "string" then . else tojson + "\n" end | write_stderr) as $written | halt($status);
def halt_error: halt_error(5);

# Deleting from the last path backwards keeps the earlier indices valid.
def delpaths($paths): reduce ($paths | unique | reverse[]) as $path (.; getpath($path) |= empty);
def del(f): delpaths([path(f)]);

def from_entries:
  reduce .[] as $entry ({};
    .[$entry | .key // .Key // .name // .Name] =
      ($entry | if has("value") then .value else .Value end));
def with_entries(f): to_entries | map(f) | from_entries;

def jaq_reverse: reverse;
def reverse:
  if . == null then [] elif type == "string" then explode | jaq_reverse | implode
  else jaq_reverse end;
def jaq_flatten: flatten;
def flatten: [.[]] | jaq_flatten;
def flatten($depth):
  if $depth < 0 then error("flatten depth must not be negative")
  else [.[] | if type == "array" and $depth > 0 then flatten($depth - 1)[] end] end;
def transpose: [range(map(length) | max // 0) as $column | map(.[$column])];

def indices($part):
  if . == null then null
  elif type == "string" then explode[$part | explode]
  elif $part | type == "array" then .[$part]
  else .[[$part]] end;
def index($part): indices($part)[0];
def rindex($part): indices($part)[-1];

def IN(candidates): . as $value | any(candidates; . == $value);
def IN(values; candidates): any(values; IN(candidates));
def INDEX(rows; key): reduce rows as $row ({}; .[$row | key | tostring] = $row);
def INDEX(key): INDEX(.[]; key);

def tostream:
  def events($path):
    if (type == "array" or type == "object") and length > 0
    then keys_unsorted as $keys
      | ($keys[] as $key | .[$key] | events($path + [$key])), [$path + [$keys[-1]]]
    else [$path, .] end;
  events([]);

def jaq_ltrimstr($prefix): ltrimstr($prefix);
def jaq_rtrimstr($suffix): rtrimstr($suffix);
def ltrimstr($prefix): if all(., $prefix; type == "string") then jaq_ltrimstr($prefix) end;
def rtrimstr($suffix): if all(., $suffix; type == "string") then jaq_rtrimstr($suffix) end;

def jaq_test($regex; $flags): test($regex; $flags);
def test($regex; $flags): jaq_test($regex; $flags // "");

# Formats one item of a row. The filter `string` is applied to an item that is a string.
def cell(string):
  if . == null then ""
  elif type == "string" then string
  elif type == "array" or type == "object" then error("\(type) (\(tojson)) is not valid in a row")
  else tojson end;
def join($separator): [.[] | cell(.)] | join_strings($separator // "");
def replace($old; $new): split($old) | join($new);
def row(string; $separator):
  if type == "array" then map(cell(string)) | join($separator)
  else error("\(type) (\(tojson)) cannot be a row, only an array can") end;
def @csv: row("\"" + replace("\""; "\"\"") + "\""; ",");
def @tsv:
  row(replace("\\"; "\\\\") | replace("\t"; "\\t") | replace("\n"; "\\n") | replace("\r"; "\\r"); "\t");
