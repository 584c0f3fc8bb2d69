"""Find the heads that push GPT-2 hardest towards an answer, then see if it can do without them."""

from headscope.models import ablation_effects, direct_effects, load

trace = load("gpt2").run("When Mary and John went to the store, John gave a drink to")
pushes = direct_effects(trace, " Mary", against=" John")
changes = ablation_effects(trace, " Mary", against=" John", mode="zero")

layers, heads = pushes.shape
every_head = [(layer, head) for layer in range(layers) for head in range(heads)]
print("head   its push   change when it is zeroed")
for layer, head in sorted(every_head, key=lambda each: -pushes[each])[:3]:
    print(f"{layer:>2}.{head:<2}  {pushes[layer, head]:+8.2f}   {changes[layer, head]:+.2f}")
