"""SigLIP and X-CLIP from `transformers`: very small seeded models, and their outputs.

python fixtures_clip.py OUT    # the outputs of the published weights instead
"""

import json
import sys
from pathlib import Path

import numpy as np
import torch
import transformers as hf
from PIL import Image
from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers, processors, trainers

from sfmvit_torch import create_seeded_state, generate_noise
from tensor_files import save_tensors, to_channels_last

PROMPTS = ["walking", "Sautéing 3 EGGS in a café", "it's 10:45, don't run!", "hugging a niño"]
PUBLISHED = {"siglip": "google/siglip2-base-patch16-224", "xclip": "microsoft/xclip-base-patch32"}
CORPUS = Path(__file__).parent / "../crates/models/src/text/everyday_actions.txt"
SIZES = {
    "hidden_size": 16,
    "intermediate_size": 24,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
}
IMAGE_SIZE, FRAME_COUNT = 32, 8


def create_clip_tokenizer() -> Tokenizer:
    """Creates a CLIP-style tokenizer. `transformers` identifies the end token as the highest id."""
    tokenizer = Tokenizer(models.BPE(end_of_word_suffix="</w>"))
    steps = [normalizers.NFC(), normalizers.Replace(Regex(r"\s+"), " "), normalizers.Lowercase()]
    tokenizer.normalizer = normalizers.Sequence(steps)
    words = pre_tokenizers.Split(Regex(r"\p{L}+|\p{N}|[^\s\p{L}\p{N}]+"), "removed", invert=True)
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([words, pre_tokenizers.ByteLevel(False)])
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    merges = [("i", "n"), ("in", "g</w>"), ("a", "l"), ("al", "k")]
    tokens = [*alphabet, *(byte + "</w>" for byte in alphabet), *(a + b for a, b in merges)]
    tokens += ["<|startoftext|>", "<|endoftext|>"]
    vocabulary = {token: index for index, token in enumerate(tokens)}
    tokenizer.model = models.BPE(vocabulary, merges, end_of_word_suffix="</w>")
    tokenizer.add_special_tokens(tokens[-2:])
    start, end = ((token, vocabulary[token]) for token in tokens[-2:])
    tokenizer.post_processor = processors.RobertaProcessing(end, start, False, False)
    return tokenizer


def create_siglip_tokenizer() -> Tokenizer:
    tokenizer = Tokenizer(models.BPE(unk_token="<unk>", fuse_unk=True))
    tokenizer.normalizer = normalizers.Replace(" ", "▁")
    special_tokens = ["<pad>", "<eos>", "<unk>"]
    trainer = trainers.BpeTrainer(
        vocab_size=100, special_tokens=special_tokens, show_progress=False
    )
    tokenizer.train_from_iterator(CORPUS.read_text().splitlines() + PROMPTS, trainer)
    end = [("<eos>", 1)]
    tokenizer.post_processor = processors.TemplateProcessing(
        "$A <eos>", "$A <eos> $B:1 <eos>:1", end
    )
    tokenizer.enable_padding(pad_id=0, pad_token="<pad>", length=64)
    return tokenizer


def write_seeded_model(family: str, directory: Path) -> None:
    tokenizer = create_clip_tokenizer() if family == "xclip" else create_siglip_tokenizer()
    text = SIZES | {"vocab_size": tokenizer.get_vocab_size()}
    vision = SIZES | {"image_size": IMAGE_SIZE, "patch_size": 8}
    if family == "xclip":
        vision |= {"mit_hidden_size": 12, "mit_intermediate_size": 20, "mit_num_attention_heads": 2}
        config = hf.XCLIPConfig(
            text_config=text, vision_config=vision, projection_dim=12, prompt_num_attention_heads=3
        )
        model, processor = hf.XCLIPModel(config), hf.VideoMAEImageProcessor()
        processor.size, processor.crop_size = {"shortest_edge": 32}, {"height": 32, "width": 32}
    else:
        model = hf.SiglipModel(hf.SiglipConfig(text_config=text, vision_config=vision))
        processor = hf.SiglipImageProcessor(size={"height": 32, "width": 32})
    state = create_seeded_state(model)
    model.load_state_dict(state | {"logit_scale": torch.full(state["logit_scale"].shape, 2.5)})
    model.save_pretrained(directory)
    processor.save_pretrained(directory)
    tokenizer.save(str(directory / "tokenizer.json"), pretty=False)


@torch.no_grad()
def write_case(family: str, name: str, tokenizer: hf.PreTrainedTokenizerBase, path: Path) -> None:
    """The frames need no resizing. X-CLIP's are wider than its input, by an odd number of pixels."""
    model = hf.AutoModel.from_pretrained(name).eval()
    image_size = model.config.vision_config.image_size
    is_xclip = family == "xclip"
    shape = (image_size, image_size + 11 * is_xclip)
    coarse = generate_noise("clip.frames", (FRAME_COUNT, 3, 5, 5))
    smooth = to_channels_last(torch.nn.functional.interpolate(coarse, shape, mode="bilinear"))
    frames = (127.5 + 127 * smooth).round().numpy().astype(np.uint8)
    images = [Image.fromarray(frame) for frame in frames]
    processor = (
        hf.VideoMAEImageProcessor if is_xclip else hf.SiglipImageProcessor
    ).from_pretrained(name)
    pixels = processor(images, return_tensors="pt").pixel_values
    padding = {"padding": True} if is_xclip else {"padding": "max_length", "max_length": 64}
    token_ids = tokenizer(PROMPTS, return_tensors="pt", **padding).input_ids

    tensors = {"frames": torch.from_numpy(frames).half()}
    tensors["text"] = model.get_text_features(input_ids=token_ids).pooler_output
    if is_xclip:
        tensors["vision"] = model.get_video_features(pixel_values=pixels).pooler_output
        logits = model(input_ids=token_ids, pixel_values=pixels).logits_per_video
        tensors["probabilities"] = logits.softmax(1)
    else:
        tensors["vision"] = model.get_image_features(pixel_values=pixels).pooler_output
    save_tensors(path, tensors)
    path.with_name("prompts.json").write_text(json.dumps(PROMPTS))


def write_fixtures(root: Path) -> None:
    for family, pad_token in [("siglip", "<pad>"), ("xclip", "<|endoftext|>")]:
        directory = root / "clip" / family
        write_seeded_model(family, directory)
        tokenizer_file = str(directory / "tokenizer.json")
        tokenizer = hf.PreTrainedTokenizerFast(tokenizer_file=tokenizer_file, pad_token=pad_token)
        write_case(family, str(directory), tokenizer, directory.with_suffix(".safetensors"))


if __name__ == "__main__":
    for family, name in PUBLISHED.items():
        path = Path(sys.argv[1]) / f"{family}.safetensors"
        write_case(family, name, hf.AutoTokenizer.from_pretrained(name), path)
