"""The fast layers compute what those of transformers do."""

import pytest

pytestmark = pytest.mark.slow
SHAPE = {"hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4, "intermediate_size": 128}
# As in DeBERTa v3, with so few buckets that far tokens share one.
DEBERTA = {"relative_attention": True, "position_buckets": 8, "share_att_key": True, "pos_att_type": ["c2p", "p2c"]}
DEBERTA |= {"norm_rel_ebd": "layer_norm", "position_biased_input": False}


@pytest.mark.parametrize(("kind", "options"), [("bert", {}), ("xlm-roberta", {}), ("deberta-v2", DEBERTA)])
def test_the_states_are_those_of_transformers(kind, options):
    import torch
    from transformers import AutoConfig, AutoModel

    from dragon_baseline.runtime.frozen import FrozenLayers, can_be_frozen

    torch.manual_seed(0)
    config = AutoConfig.for_model(kind, vocab_size=50, initializer_range=0.1, **SHAPE, **options)
    network, tokens = AutoModel.from_config(config).eval().requires_grad_(False), torch.randint(5, 50, (2, 30))
    real = torch.arange(30) < torch.tensor([[30], [17]])
    expected = network(tokens, attention_mask=real.long())[0][real]
    embedded = network.get_input_embeddings()(tokens)
    assert can_be_frozen(config)
    exact, rounded = (
        FrozenLayers(network, torch.float32, int8=own)(embedded, None, real)[real] for own in (False, True)
    )
    assert torch.allclose(exact, expected, atol=1e-4)
    assert 1e-3 < (rounded - expected).abs().max() < 0.2


def test_eight_bits_give_the_same_on_any_cpu_and_beside_a_large_token(monkeypatch):
    import torch

    from dragon_baseline.runtime import int8

    torch.manual_seed(0)
    layer, inputs = torch.nn.Linear(64, 32).requires_grad_(False), torch.randn(2, 20, 64)
    inputs[0, 0] *= 1000
    here = int8.Int8Linear(layer.weight, layer.bias)(inputs)
    assert torch.allclose(here[1], layer(inputs)[1], atol=0.03)
    monkeypatch.setattr(int8, "has_fast_int8", lambda: False)
    assert int8.Int8Linear(layer.weight, layer.bias)(inputs).equal(here)
