// An AnimationMixer with two actions for each agent. Reads the work as JSON, and writes the result as JSON.
const { readFileSync } = require("node:fs");
const { pathToFileURL } = require("node:url");

const NOT_FOUND = 66;

function play(THREE, work) {
  const clips = work.rotations.map((frames, clip) => {
    const times = frames.map((_, frame) => frame / (frames.length - 1));
    const turns = work.parents.map((_, joint) => {
      const values = frames.flatMap((pose) => pose[joint]);
      return new THREE.QuaternionKeyframeTrack(`joint${joint}.quaternion`, times, values);
    });
    const pelvis = new THREE.VectorKeyframeTrack("joint0.position", times, work.pelvis[clip].flat());
    return new THREE.AnimationClip(`clip${clip}`, 1, [pelvis, ...turns]);
  });

  const agents = work.phases.map((phase, agent) => {
    const bones = work.parents.map(() => new THREE.Bone());
    bones.forEach((bone, joint) => {
      bone.name = `joint${joint}`;
      bone.position.fromArray(work.offsets[joint]);
      bones[work.parents[joint]]?.add(bone);
    });
    const mixer = new THREE.AnimationMixer(bones[0]);
    [1 - work.weights[agent], work.weights[agent]].forEach((weight, clip) => {
      mixer.clipAction(clips[clip]).setEffectiveWeight(weight).play().time = phase;
    });
    return { mixer, bones };
  });

  const seconds = Array.from({ length: work.steps }, () => {
    const started = performance.now();
    for (const { mixer, bones } of agents) {
      mixer.update(work.dt);
      bones[0].updateMatrixWorld();
    }
    return (performance.now() - started) / 1000;
  });
  const positions = agents.map(({ bones }) => bones.map((bone) => bone.matrixWorld.elements.slice(12, 15)));
  return { version: `r${THREE.REVISION}, Node ${process.versions.node}`, seconds, positions };
}

let entry;
try {
  entry = require.resolve("three", { paths: [process.cwd()] }); // NODE_PATH is searched too
} catch {
  process.exit(NOT_FOUND);
}
import(new URL("three.module.js", pathToFileURL(entry))).then((THREE) => {
  process.stdout.write(JSON.stringify(play(THREE, JSON.parse(readFileSync(0, "utf8")))));
});
